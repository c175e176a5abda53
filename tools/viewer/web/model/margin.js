// The margins of error in a selection, by the arithmetic of tools/report/margin.c.

import {memo} from '../memo.js';
import {byFunction, weigh} from './weights.js';

/** Standard errors, for 95%. */
const Z = 1.96;
const lastSums = memo(),
    lastFunctionSums = memo();

/**
 * Only whole threads have measured totals, so this takes all the time of the selection's threads.
 * @param {Scene} scene
 * @param {Kind} kind
 */
function wholeOf({dataset: {groups, samples}, filter}, kind) {
    const whole = {variance: 0, isUnknown: false};
    for (const thread of new Set(groups.filter(filter.keeps).map(group => group.thread))) {
        for (const i of thread.samples) {
            const interval = groups[samples.group[i]].intervals[kind];
            whole.variance += Math.abs(samples[kind][i] * interval);
            whole.isUnknown = whole.isUnknown || (interval < 0 && samples[kind][i] !== 0);
        }
    }
    return whole;
}

/** @param {Scene} scene */
function sumsOf(scene) {
    return lastSums([scene.weights], () => {
        /** @param {(group: Group, kind: Kind) => number} factor */
        const sum = factor =>
            weigh(scene.dataset, scene.filter, (group, kind, value) =>
                group.intervals[kind] > 0 ? Math.abs(value) * factor(group, kind) : 0,
            );
        return {
            byNode: [sum(() => 1), sum((g, kind) => g.intervals[kind]), sum(g => g.doubt)],
            whole: {wall: wholeOf(scene, 'wall'), cpu: wholeOf(scene, 'cpu')},
        };
    });
}

/**
 * @param {Scene} scene
 * @param {Weights[]} sums the sampled time, the variance and the doubt
 * @param {keyof Weights} scope
 * @returns {Margins}
 */
function marginsFrom(scene, sums, scope) {
    const {byNode, whole} = sumsOf(scene);
    return (kind, at) => {
        const [sampled, own, doubt] = sums.map(sum => sum[scope][kind][at]);
        if (own <= 0 || sampled <= 0 || whole[kind].isUnknown) return 0;
        const variance = own * Math.max(1 - own / whole[kind].variance, 0);
        const few = ((Z * Z) / 2) * (own / sampled);
        const margin = few + Math.sqrt(Z * Z * variance + few * few);
        return Math.ceil(margin + (doubt > 0 ? byNode[2].total[kind][0] : 0));
    };
}

/** @param {Scene} scene @param {keyof Weights} scope */
export const nodeMargins = (scene, scope) => marginsFrom(scene, sumsOf(scene).byNode, scope);

/** @param {Scene} scene @param {keyof Weights} scope */
export function functionMargins(scene, scope) {
    const sums = lastFunctionSums([scene.weights], () =>
        sumsOf(scene).byNode.map(sum => byFunction(scene.dataset, sum)),
    );
    return marginsFrom(scene, sums, scope);
}
