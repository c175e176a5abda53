// The threads of a dataset, their processes, and the timeline's rows of both.

import {groups as groupsOf, sum} from 'd3-array';
import {commentsOf, processOf} from './upload.js';

/** Adds label sets, then `finish` adds up each thread. What was renamed keeps its last name. */
export function threadBuilder() {
    /** @type {Map<string, Thread>} */
    const threads = new Map();
    /** @type {Map<string, Process>} */
    const processes = new Map();

    /** @param {Process} process */
    function addProcess(process) {
        const known = processes.get(process.key) || process;
        known.name = process.name || known.name;
        processes.set(process.key, known);
        return known;
    }

    /** @param {Process} process @param {string} id @param {string} name */
    function addThread(process, id, name) {
        const key = id || name ? `${id || name}@${process.key}` : 'none';
        const thread = threads.get(key) || {
            key,
            id,
            process,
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
     * @param {PageUpload} upload
     * @param {Map<string, string>} tags
     * @returns {(labels: Map<string, string>) => Thread}
     */
    function addUpload(upload, tags) {
        const own = commentsOf(upload, '#process=');
        const [id, ...name] = (own.length === 1 ? own[0] : '').split(' ');
        return labels => {
            const process = addProcess({
                key: labels.get('process_id') || processOf(tags),
                id: labels.get('process_id') || id,
                name: labels.get('process_name') || name.join(' ') || tags.get('service') || '',
            });
            const [threadId, threadName] = ['thread id', 'thread name'].map(key => labels.get(key));
            return addThread(process, threadId || '', threadName || '');
        };
    }

    /**
     * Returns those that have samples, the busiest first.
     * @param {Samples} samples
     * @param {Group[]} groups
     */
    function finish(samples, groups) {
        for (let i = 0; i < samples.count; i++) {
            const {thread, hasCpu} = groups[samples.group[i]];
            thread.samples.push(i);
            thread.wall += samples.wall[i];
            thread.cpu += samples.cpu[i];
            thread.hasCpu = thread.hasCpu || hasCpu;
        }
        const rank = (/** @type {Thread} */ thread) =>
            thread.key === 'none' ? 2 : Number(thread.isIdle);
        return [...threads.values()]
            .filter(thread => thread.samples.length)
            .sort((a, b) => rank(a) - rank(b) || b.cpu - a.cpu);
    }

    return {addUpload, finish};
}

/**
 * The keys that select a thread: its own, its process's, and that of the processes of that name.
 * @param {Thread} thread
 */
export function keysOf({key, process}) {
    return key === 'none' ? [key] : [key, `process:${process.key}`, `program:${process.name}`];
}

/** @param {Process} process */
export const processName = ({name}) => name || '[unnamed]';

/**
 * Threads under their processes, and those under their names. A group of one is that one.
 * @param {Thread[]} threads
 * @returns {Lane[]}
 */
export function lanesOf(threads, level = 2) {
    if (!level) {
        return threads.map(thread => {
            const {key, name, id, isIdle} = thread;
            return {key, name, detail: isIdle ? 'idle' : id, threads: [thread], children: []};
        });
    }
    const parts = groupsOf(threads, thread => keysOf(thread)[level]);
    if (parts.length === 1) return lanesOf(threads, level - 1);
    return parts
        .map(([key, own]) => {
            const children = lanesOf(own, level - 1),
                {process} = own[0];
            if (own.length === 1) return children[0];
            const count = new Set(own.map(thread => thread.process)).size;
            const detail = count > 1 ? `×${count}` : process.id;
            return {key, name: processName(process), detail, threads: own, children};
        })
        .map(lane => ({lane, cpu: sum(lane.threads, thread => thread.cpu)}))
        .sort((a, b) => b.cpu - a.cpu)
        .map(({lane}) => lane);
}
