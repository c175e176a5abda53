// Adds up the samples that a filter keeps: by node, by function, and by caller.

/** @type {(keyof Times)[]} */
const KINDS = ['wall', 'cpu', 'known'];

/** @param {number} size @returns {Times} */
function emptyTimes(size) {
    const [wall, cpu, known] = KINDS.map(() => new Float64Array(size));
    return {wall, cpu, known};
}

/**
 * @param {Times} into
 * @param {number} to
 * @param {Times} from
 * @param {number} at
 */
function addTimes(into, to, from, at) {
    into.wall[to] += from.wall[at];
    into.cpu[to] += from.cpu[at];
    into.known[to] += from.known[at];
}

/**
 * How much of a sample lies in the range.
 * @param {Span} range
 * @param {number} start
 * @param {number} end
 */
export function shareWithin(range, start, end) {
    if (start === end) return Number(end >= range.start && end <= range.end);
    const overlap = Math.min(end, range.end) - Math.max(start, range.start);
    return overlap > 0 ? overlap / (end - start) : 0;
}

/**
 * An idle sample without a state may have computed as well, and keeps that part of its time.
 * @param {Samples} samples
 * @param {number} i
 * @param {Kind} kind
 */
function busyShare({wall, cpu}, i, kind) {
    if (cpu[i] <= 0) return 0;
    return kind === 'cpu' ? 1 : Math.min(cpu[i] / wall[i], 1);
}

/**
 * The share of each sample that a filter keeps. One that crosses the range's edge counts in part.
 * @param {Dataset} dataset
 * @param {Filter} filter
 * @returns {(sample: number, kind: Kind) => number}
 */
export function sampleShares({samples, groups}, {range, outside, keeps, skipsIdleTime}) {
    const kept = groups.map(keeps);
    return (i, kind) => {
        if (!kept[samples.group[i]]) return 0;
        const within = range ? shareWithin(range, samples.start[i], samples.end[i]) : 1;
        const busy = skipsIdleTime && samples.idle[i] ? busyShare(samples, i, kind) : 1;
        return busy * (outside ? 1 - within : within);
    };
}

/**
 * Waiting is found for each sample, so that CPU time without wall time takes nothing from the waits
 * of others, and the parts of any selection add up.
 * @param {Group} group
 * @param {number} wall
 * @param {number} cpu
 */
function knownTime({hasWall, activity}, wall, cpu) {
    const isAllCpu = !hasWall || activity === 'running' || (cpu > wall && wall >= 0);
    return isAllCpu ? cpu : wall;
}

/**
 * @param {Dataset} dataset
 * @param {Filter} filter
 * @param {(group: Group, kind: Kind, value: number) => number} [convert] each value, first
 */
export function weigh(dataset, filter, convert) {
    const {tree, samples, groups, hasWall} = dataset;
    const self = emptyTimes(tree.size),
        shareOf = sampleShares(dataset, filter);
    for (let i = 0; i < samples.count; i++) {
        const share = shareOf(i, 'wall');
        if (!share) continue;
        const node = samples.node[i],
            group = groups[samples.group[i]];
        let wall = Math.round(samples.wall[i] * share),
            cpu = samples.cpu[i] && Math.round(samples.cpu[i] * shareOf(i, 'cpu'));
        if (convert) {
            wall = convert(group, 'wall', wall);
            cpu = convert(group, 'cpu', cpu);
        }
        self.wall[node] += wall;
        self.cpu[node] += cpu;
        if (group.hasCpu && hasWall) self.known[node] += knownTime(group, wall, cpu);
    }
    const total = {wall: self.wall.slice(), cpu: self.cpu.slice(), known: self.known.slice()};
    for (let node = tree.size - 1; node > 0; node--)
        addTimes(total, tree.parent[node], total, node);
    return {self, total};
}

/**
 * Wall time off a CPU, where both are recorded.
 * @param {Times} times
 * @param {number} at
 */
export const waiting = (times, at) => Math.max(times.known[at] - times.cpu[at], 0);

/**
 * Adds each node's total to the function that `pick` gives, once for each stack.
 * @param {Dataset} dataset
 * @param {Weights} weights
 * @param {(node: number) => number} pick 0 for none
 */
function totalsBy({tree, functions}, weights, pick) {
    const totals = emptyTimes(functions.length),
        countedUntil = new Int32Array(functions.length);
    for (let node = 1; node < tree.size; node++) {
        const fn = pick(node);
        if (!fn || node < countedUntil[fn]) continue;
        countedUntil[fn] = tree.end[node];
        addTimes(totals, fn, weights.total, node);
    }
    return totals;
}

/** @param {Dataset} dataset @param {Weights} weights @returns {Weights} */
export function byFunction(dataset, weights) {
    const {tree} = dataset,
        self = emptyTimes(dataset.functions.length);
    for (let node = 1; node < tree.size; node++) addTimes(self, tree.fn[node], weights.self, node);
    return {self, total: totalsBy(dataset, weights, node => tree.fn[node])};
}

/** @param {Dataset} dataset @param {Weights} weights @param {number} subject a function */
export function neighboursOf(dataset, weights, subject) {
    const {fn, parent} = dataset.tree;
    return {
        callers: totalsBy(dataset, weights, node => (fn[node] === subject ? fn[parent[node]] : 0)),
        callees: totalsBy(dataset, weights, node => (fn[parent[node]] === subject ? fn[node] : 0)),
    };
}

/**
 * The time under any function that matches.
 * @param {Scene} scene
 * @param {Float64Array} totals
 */
export function matchedTotal({dataset: {tree}, matches}, totals) {
    let sum = 0;
    for (let node = 1; matches && node < tree.size;) {
        const isMatch = matches[tree.fn[node]];
        if (isMatch) sum += totals[node];
        node = isMatch ? tree.end[node] : node + 1;
    }
    return sum;
}

/**
 * The largest rows of the second table of `top`. Time in others' code goes to the program's
 * function that called it, with a row for each `callee`, which is 0 for the function's own code.
 * @param {Dataset} dataset
 * @param {(node: number) => number} selfOf
 * @param {number} limit
 */
export function culprits({tree, functions}, selfOf, limit) {
    const owners = new Int32Array(tree.size),
        callees = new Int32Array(tree.size);
    /** @type {Map<number, {fn: number, callee: number, value: number}>} */
    const rows = new Map();
    for (let node = 1; node < tree.size; node++) {
        const parent = tree.parent[node],
            own = tree.fn[node],
            value = selfOf(node);
        const {isOwn, isCall} = functions[own];
        owners[node] = isOwn ? own : owners[parent];
        callees[node] = isOwn || !owners[node] ? 0 : callees[parent] || (isCall ? own : 0);
        if (value <= 0) continue;
        const fn = owners[node] || own,
            key = fn * functions.length + callees[node];
        const row = rows.get(key) || {fn, callee: callees[node], value: 0};
        row.value += value;
        rows.set(key, row);
    }
    const largest = [...rows.values()].sort((a, b) => b.value - a.value).slice(0, limit);
    return largest.filter(row => row.value > largest[0].value / 100);
}
