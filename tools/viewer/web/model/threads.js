// The threads of a dataset.

import {processOf} from './upload.js';

/**
 * Finds or adds the thread of a label set. A renamed thread keeps its last name.
 * @param {Map<string, Thread>} threads
 * @param {Map<string, string>} tags
 * @param {Map<string, string>} labels
 */
export function threadFor(threads, tags, labels) {
    const id = labels.get('thread id') || '',
        name = labels.get('thread name') || '';
    const key =
        id || name ? `${id || name}@${labels.get('process_id') || processOf(tags)}` : 'none';
    const thread = threads.get(key) || {
        key,
        id,
        name: id ? '[unnamed]' : '[no thread]',
        wall: 0,
        cpu: 0,
        hasCpu: false,
        isIdle: false,
        samples: [],
    };
    thread.name = name || thread.name;
    threads.set(key, thread);
    return thread;
}

/**
 * Adds up each thread, and returns those that have samples, the busiest first.
 * @param {Iterable<Thread>} all
 * @param {Samples} samples
 * @param {Group[]} groups
 */
export function measureThreads(all, samples, groups) {
    for (let i = 0; i < samples.count; i++) {
        const {thread, hasCpu} = groups[samples.group[i]];
        thread.samples.push(i);
        thread.wall += samples.wall[i];
        thread.cpu += samples.cpu[i];
        thread.hasCpu = thread.hasCpu || hasCpu;
    }
    const threads = [...all].filter(thread => thread.samples.length);
    const rank = (/** @type {Thread} */ thread) =>
        thread.key === 'none' ? 2 : Number(thread.isIdle);
    return threads.sort((a, b) => rank(a) - rank(b) || b.cpu - a.cpu);
}
