// A function's time by source line.

import {VALUES_OFFSET} from './dataset.js';
import {sampleShares} from './weights.js';

/**
 * The line of each stack's innermost call of the function, or undefined if it has none.
 * @param {PageUpload} upload
 * @param {boolean[]} isSubject by entry of the page's functions
 * @param {(source: number, line: number) => SourceLine} rowOf
 */
function rowsOfStacks({profile, lines = []}, isSubject, rowOf) {
    const {locations, stacks} = /** @type {PageProfile} */ (profile);
    const own = locations.map((entries, location) => {
        const at = entries.map(entry => isSubject[entry]).lastIndexOf(true);
        const [source, line] = at < 0 ? [] : lines[location].slice(2 * at);
        return at < 0 ? undefined : rowOf(source || 0, line || 0);
    });
    /** @type {(SourceLine | undefined)[]} */
    const rows = [undefined];
    for (let at = 2; at < stacks.length; at += 2)
        rows.push(own[stacks[at + 1]] || rows[stacks[at]]);
    return rows;
}

/**
 * With what each line calls. Recursion counts once, so they add up to the function's total.
 * @param {Scene} scene
 * @param {string} name
 */
export function linesOf({dataset, filter}, name) {
    const {data, samples, uploads} = dataset,
        shareOf = sampleShares(dataset, filter);
    const isSubject = data.functions
        .map(entry => (typeof entry === 'number' ? data.functions[entry] : entry))
        .map(entry => typeof entry !== 'number' && entry[0] === name);
    /** @type {Map<string, SourceLine>} */
    const all = new Map();
    /** @param {number} source @param {number} line */
    function rowOf(source, line) {
        const key = `${source}:${line}`;
        const row = all.get(key) || {source: data.sources[source], line, wall: 0, cpu: 0};
        all.set(key, row);
        return row;
    }
    let i = 0;
    for (const upload of uploads) {
        const rows = rowsOfStacks(upload, isSubject, rowOf);
        const {samples: flat, types} = /** @type {PageProfile} */ (upload.profile);
        for (let at = 0; at < flat.length; at += VALUES_OFFSET + types.length, i++) {
            const row = rows[flat[at]];
            if (!row) continue;
            row.wall += Math.round(samples.wall[i] * shareOf(i, 'wall'));
            row.cpu += Math.round(samples.cpu[i] * shareOf(i, 'cpu'));
        }
    }
    return [...all.values()].filter(row => row.wall || row.cpu);
}
