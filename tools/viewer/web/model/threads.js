// The threads of a dataset, and which of them are idle.

import {processOf} from './upload.js';

const IDLE_SHARE = 0.01;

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

/** @param {Thread} thread @param {Samples} samples */
function staysInOneStack(thread, {node, wall}) {
    const byNode = new Map();
    for (const i of thread.samples) byNode.set(node[i], (byNode.get(node[i]) || 0) + wall[i]);
    return [...byNode.values()].some(time => time > (1 - IDLE_SHARE) * thread.wall);
}

/**
 * Adds up each thread, and returns those that have samples, the busiest first. Idleness is judged
 * over a thread's whole life: during a hang, the thread that hangs does nothing either.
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
    for (const thread of threads.length > 1 ? threads : []) {
        thread.isIdle = thread.hasCpu
            ? thread.cpu < IDLE_SHARE * thread.wall
            : staysInOneStack(thread, samples);
    }
    const rank = (/** @type {Thread} */ thread) =>
        thread.key === 'none' ? 2 : Number(thread.isIdle);
    return threads.sort((a, b) => rank(a) - rank(b) || b.cpu - a.cpu);
}

/**
 * A sample's wall time is a share of a measured sum, and may reach back past the end of the one
 * before it. It must not, or the work after a wait would seem to happen during it. A much shorter
 * sample is no such limit: a wait is seen to end only at the next tick, and often holds some work.
 * @param {Thread} thread
 * @param {Samples} samples
 * @param {(node: number) => boolean} isPlaced false for time that was measured but never seen
 */
export function removeOverlaps(thread, {start, end, timed, node}, isPlaced) {
    const ordered = thread.samples
        .filter(i => timed[i] && isPlaced(node[i]))
        .sort((a, b) => end[a] - end[b]);
    const lengths = ordered.map(i => end[i] - start[i]);
    let lastEnded = -1;
    ordered.forEach((i, at) => {
        if (at > 0 && end[ordered[at - 1]] < end[i]) lastEnded = at - 1;
        for (let before = lastEnded; before >= 0 && end[ordered[before]] > start[i]; before--) {
            if (2 * lengths[before] >= lengths[at]) start[i] = end[ordered[before]];
        }
    });
}
