// Adds up both sides of a comparison, trial by trial, as tools/diff/sums.c does.

import {min, range as indexes, sum} from 'd3-array';
import {
    addTrial,
    changeFrom,
    emptyExposure,
    isBeyondChance,
    RISK_OF_FUNCTIONS,
    RISK_OF_TOTALS,
    RISK_OF_WHOLE,
} from './compare_chance.js';
import {basisOf, populationOf, trialsOf} from './compare_trials.js';
import {sampleShares, shareWithin} from './weights.js';

/** A row's sums lie side by side. Those before SQUARES are sums over samples. */
const [VALUE, SIZE, VARIANCE, MEASURED, DOUBT, SQUARES, PRODUCTS, WIDTH] = indexes(8);
const LEAST_SHARE = 1e-6;

/**
 * For each node, the function whose own time its self time is.
 * @param {Dataset} dataset
 */
function ownersOf({tree, functions}) {
    const owners = new Int32Array(tree.size);
    for (let node = 1; node < tree.size; node++) {
        const fn = tree.fn[node],
            above = owners[tree.parent[node]];
        owners[node] = !functions[fn].isOwn && functions[above].isOwn ? above : fn;
    }
    return owners;
}

/** @param {Dataset} dataset @returns {Record<Scope, number>} the first row of each */
function offsetsOf({functions: {length}}) {
    return {self: 0, own: length, total: 2 * length, node: 3 * length};
}

/**
 * Collects one side's rows. `add` takes a sample's part, and `endTrial` passes on what was added.
 * @param {Dataset} dataset
 * @param {Int32Array} owners
 */
function adder(dataset, owners) {
    const {tree} = dataset,
        offsets = offsetsOf(dataset),
        count = offsets.node + tree.size;
    const rows = new Float64Array(count * WIDTH),
        leaves = new Float64Array(tree.size * SQUARES);
    const inTrial = new Float64Array(count),
        walks = new Int32Array(count);
    /** @type {number[]} */
    let touchedLeaves = [];
    let walk = 0;

    /** @param {number} node @param {number[]} sums */
    function add(node, sums) {
        if (!leaves[node * SQUARES + SIZE]) touchedLeaves.push(node);
        for (let i = 0; i < SQUARES; i++) leaves[node * SQUARES + i] += sums[i];
    }

    /** @param {number} divisor */
    function endTrial(divisor) {
        /** @type {number[]} */
        const touched = [];
        const before = walk;
        /** @param {number} row @param {number} leaf */
        function addLeaf(row, leaf) {
            if (walks[row] === walk) return;
            if (walks[row] <= before) touched.push(row);
            walks[row] = walk;
            inTrial[row] += leaves[leaf * SQUARES + VALUE];
            for (let i = 0; i < SQUARES; i++) rows[row * WIDTH + i] += leaves[leaf * SQUARES + i];
        }
        for (const leaf of touchedLeaves) {
            walk++;
            addLeaf(offsets.self + tree.fn[leaf], leaf);
            addLeaf(offsets.own + owners[leaf], leaf);
            for (let node = leaf; node; node = tree.parent[node]) {
                addLeaf(offsets.total + tree.fn[node], leaf);
                addLeaf(offsets.node + node, leaf);
            }
            addLeaf(offsets.node, leaf);
            leaves.fill(0, leaf * SQUARES, (leaf + 1) * SQUARES);
        }
        for (const row of touched) {
            rows[row * WIDTH + SQUARES] += inTrial[row] ** 2;
            rows[row * WIDTH + PRODUCTS] += inTrial[row] * divisor;
            inTrial[row] = 0;
        }
        touchedLeaves = [];
    }

    return {rows, add, endTrial};
}

/** @param {Float64Array} rows @param {number} row @returns {Sums} */
function sumsAt(rows, row) {
    const at = row * WIDTH;
    return {
        value: rows[at + VALUE],
        size: rows[at + SIZE],
        variance: rows[at + VARIANCE],
        measured: rows[at + MEASURED],
        doubt: rows[at + DOUBT],
        squares: rows[at + SQUARES],
        products: rows[at + PRODUCTS],
    };
}

/**
 * @param {Dataset} dataset
 * @param {Side} side
 * @param {{kind: Kind, choice: string, omitsIdleTime: boolean, owners: Int32Array}} question
 */
function addUp(dataset, side, {kind, choice, omitsIdleTime, owners}) {
    const {samples, groups} = dataset,
        population = populationOf(dataset, side, kind);
    const {rows, add, endTrial} = adder(dataset, owners),
        exposure = emptyExposure();
    const shareOf = sampleShares(dataset, side.filter),
        idle = new Float64Array(dataset.functions.length);
    const least = (exposure.leastInterval =
        min(population.used, member =>
            min(member.groups, ({intervals}) =>
                intervals[kind] > 0 ? intervals[kind] : undefined,
            ),
        ) || 0);
    const basis = basisOf(choice);
    for (const trial of trialsOf(dataset, side, population, choice)) {
        let whole = 0;
        for (const {member, range} of trial.parts) {
            for (let i = member.first; i < member.end; i++) {
                const isIdle = kind === 'wall' && samples.idle[i];
                let value = isIdle && omitsIdleTime ? 0 : samples[kind][i] * shareOf(i, kind);
                if (range && basis === 'operation')
                    value *= shareWithin(range, samples.start[i], samples.end[i]);
                if (!value) continue;
                const {intervals, doubt} = groups[samples.group[i]],
                    size = Math.abs(value);
                const isSampled = intervals[kind] > 0,
                    variance = size * (isSampled ? intervals[kind] : least);
                if (intervals[kind] < 0 || !variance) exposure.lacksIntervals = true;
                add(samples.node[i], [
                    value,
                    size,
                    variance,
                    isSampled ? 0 : variance,
                    size * doubt,
                ]);
                if (isIdle) idle[owners[samples.node[i]]] += value;
                whole += value;
            }
        }
        const divisor = basis === 'share' ? Math.abs(whole) : trial.divisor;
        endTrial(divisor);
        addTrial(exposure, whole, divisor);
    }
    exposure.whole = sumsAt(rows, offsetsOf(dataset).node);
    return {population, exposure, rows, idle};
}

/**
 * @param {Dataset} dataset
 * @param {Side[]} sides
 * @param {Kind} kind
 * @param {string} choice of basis
 * @returns {Comparison}
 */
export function compare(dataset, sides, kind, choice) {
    // In each second, a thread that works more is idle less, so the sum would never change.
    const omitsIdleTime = choice === 'second' && kind === 'wall' && dataset.measure === 'time';
    const question = {kind, choice, omitsIdleTime, owners: ownersOf(dataset)};
    const [a, b] = sides.map(side => addUp(dataset, side, question)),
        offsets = offsetsOf(dataset);
    const exposures = [a.exposure, b.exposure];
    /** @param {number} row */
    const sizeOf = row =>
        a.rows[row * WIDTH + SIZE] / a.exposure.divisor +
        b.rows[row * WIDTH + SIZE] / b.exposure.divisor;
    /** @param {number} row @param {number} risk */
    const changeAt = (row, risk) =>
        changeFrom([sumsAt(a.rows, row), sumsAt(b.rows, row)], exposures, risk);
    const all = sizeOf(offsets.node),
        allTotals = sum(indexes(offsets.total, offsets.node), sizeOf);
    const whole = changeAt(offsets.node, RISK_OF_WHOLE);
    return {
        kind,
        exposures,
        omitsIdleTime,
        whole,
        populations: [a.population, b.population],
        idleChanges: b.idle.map(
            (time, fn) => time / b.exposure.divisor - a.idle[fn] / a.exposure.divisor,
        ),
        valueOf: (side, scope, at) =>
            [a, b][side].rows[(offsets[scope] + at) * WIDTH + VALUE] / exposures[side].divisor,
        changeOf(scope, at) {
            const row = offsets[scope] + at,
                isTotal = scope === 'total' || scope === 'node';
            const share = Math.max(sizeOf(row) / (isTotal ? allTotals : all), LEAST_SHARE);
            const risk = isTotal ? RISK_OF_TOTALS : RISK_OF_FUNCTIONS;
            return row === offsets.node ? whole : changeAt(row, risk * share);
        },
    };
}

/**
 * The functions whose own time changed beyond chance, in the order of `rumprof diff`.
 * @param {Comparison} comparison
 */
export function causesOf({changeOf, idleChanges}) {
    /** @param {{change: Change, isIdle: boolean}} cause */
    const rankOf = ({change, isIdle}) =>
        Math.abs(change.size) / (isIdle ? sum(change.values, value => Math.abs(value)) : 1);
    return indexes(1, idleChanges.length)
        .map(fn => ({fn, change: changeOf('own', fn)}))
        .filter(({change}) => isBeyondChance(change))
        .map(({fn, change}) => ({fn, change, isIdle: idleChanges[fn] / change.size > 0.5}))
        .sort(
            (a, b) =>
                Math.sign(b.change.size) - Math.sign(a.change.size) ||
                Number(a.isIdle) - Number(b.isIdle) ||
                rankOf(b) - rankOf(a) ||
                Math.abs(b.change.size) - Math.abs(a.change.size),
        );
}
