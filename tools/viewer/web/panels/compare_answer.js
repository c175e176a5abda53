// A comparison in a few lines: whether it became slower, where, and what that rests on.

import {sum} from 'd3-array';
import {h} from '../dom.js';
import {amount, count} from '../format.js';
import {causesOf} from '../model/compare.js';
import {isBeyondChance, LEAST_TRIALS} from '../model/compare_chance.js';
import {basisOf} from '../model/compare_trials.js';
import {changeFigure, divided, SHARE, toneOf} from '../parts/change.js';
import {card, titleOf} from '../parts/controls.js';
import {functionName} from '../parts/function_name.js';

const MAX_CAUSES = 3;
const TRIALS = {run: 'runs', second: 'profiles', operation: 'operations', share: 'profiles'};

/** @param {string} choice */
export function basisText(choice) {
    if (choice === 'share') return 'as a share';
    return `per ${choice.replace(/^operation:/, 'operation ')}`;
}

/** @param {Comparison} comparison */
export const hasBothSides = ({exposures}) => exposures.every(({divisor}) => divisor > 0);

/** @param {Dataset} dataset @param {Comparison} comparison @param {Basis} basis */
function conclusion(dataset, {whole, idleChanges, populations, exposures}, basis) {
    if (whole.margin === Infinity) return 'B cannot be told from A';
    if (!isBeyondChance(whole)) return 'In all, B is within the margin of A';
    if (basis === 'second' || dataset.measure !== 'time')
        return `B has ${whole.size > 0 ? 'more' : 'less'}`;
    // Wall time is a sum over threads, so a larger pool adds to it though no run takes longer.
    const [a, b] = populations.map(({seconds}, i) => sum(seconds.values()) / exposures[i].divisor);
    const isOfLength = (b - a) / a / (whole.size / whole.values[0]) > 0.5;
    if (basis === 'run' && a && b && !isOfLength && sum(idleChanges) / whole.size > 0.5)
        return `B has ${whole.size > 0 ? 'more' : 'less'} idle time`;
    return `B is ${whole.size > 0 ? 'slower' : 'faster'}`;
}

/** @param {Child} name @param {Change} change @param {string} unit @param {object} [attributes] */
function row(name, change, unit, attributes = {}) {
    return h(
        'tr',
        attributes,
        h('th', {scope: 'row'}, name),
        change.values.map(value => h('td', {}, divided(value, unit))),
        h('td', {}, changeFigure(change, unit)),
    );
}

/** @param {Comparison} comparison @param {Basis} basis */
function divisorText({populations, exposures, omitsIdleTime}, basis) {
    const [a, b] = populations.map(({used, seconds}, i) => {
        const {divisor} = exposures[i],
            length = 1e9 * sum(seconds.values());
        if (basis === 'second') return `${amount(length)} in ${count(used.length, 'profile')}`;
        const each = basis === 'run' && length > 0 ? ` of ${amount(length / divisor)}` : '';
        return count(divisor, basis) + each;
    });
    const idle = omitsIdleTime ? ' Idle time is left out.' : '';
    return `Divided by ${a} for A, and ${b} for B.${idle}`;
}

/** @param {Comparison} comparison @param {Basis} basis @param {string} title */
function remarksOn(comparison, basis, title) {
    const {populations, exposures, whole} = comparison;
    const omissions = populations.flatMap(({used, lackingCount, copyCount}, i) => {
        const of = `of ${'AB'[i]}'s ${count(used.length + lackingCount + copyCount, 'profile')}`;
        return [
            lackingCount > 0 && `Left out: ${lackingCount} ${of}, for lack of ${title}.`,
            copyCount > 0 && `Left out: ${copyCount} ${of}, as copies of others.`,
        ];
    });
    if (!hasBothSides(comparison)) return omissions;
    const lack =
        whole.margin === Infinity
            ? 'The profiles do not count their samples, so there are no margins'
            : "The margins do not cover noise such as a busy machine's";
    return [
        basis !== 'share' && divisorText(comparison, basis),
        ...omissions,
        exposures.some(({trialCount}) => trialCount < LEAST_TRIALS) &&
            `${lack}: that takes ${LEAST_TRIALS} ${TRIALS[basis]} on each side.`,
    ];
}

/** @param {Dataset} dataset @param {Comparison} comparison @param {Basis} basis */
function table(dataset, comparison, basis) {
    const unit = basis === 'share' ? SHARE : dataset.unit,
        causes = causesOf(comparison);
    const shown = [1, -1].flatMap(sign =>
        causes.filter(({change}) => Math.sign(change.size) === sign).slice(0, MAX_CAUSES),
    );
    const verdict = h(
        'strong',
        {class: toneOf(comparison.whole)},
        conclusion(dataset, comparison, basis),
    );
    return [
        h(
            'table',
            {},
            h(
                'tr',
                {},
                ['', 'A', 'B', 'Change'].map(title => h('th', {scope: 'col'}, title)),
            ),
            basis !== 'share' && row(verdict, comparison.whole, unit, {class: 'whole'}),
            shown.map(({fn, change, isIdle}) =>
                row(
                    h(
                        'div',
                        {class: 'cut'},
                        functionName(dataset.functions[fn]),
                        isIdle && h('small', {}, ' idle'),
                    ),
                    change,
                    unit,
                    {title: 'With the time of the libraries that it calls'},
                ),
            ),
        ),
        !shown.length &&
            comparison.whole.margin < Infinity &&
            h('p', {class: 'footnote'}, 'No single function changed by more than chance explains.'),
    ];
}

/** @param {Dataset} dataset @param {Comparison} comparison @param {string} choice of basis */
export function answerCard(dataset, comparison, choice) {
    const {kind, exposures} = comparison,
        basis = basisOf(choice);
    const title = titleOf(dataset, kind),
        inSentence = title.replace(/^Wall/, 'wall');
    const lacking = exposures[0].divisor
        ? 'B has'
        : exposures[1].divisor
          ? 'A has'
          : 'A and B have';
    return card(
        [h('i', {class: `dot ${kind}`}), `${title} ${basisText(choice)}`],
        null,
        h(
            'div',
            {class: 'answer', id: `answer-${kind}`},
            hasBothSides(comparison)
                ? table(dataset, comparison, basis)
                : h('p', {class: 'empty'}, `${lacking} no ${inSentence} to compare.`),
            h(
                'p',
                {class: 'footnote'},
                remarksOn(comparison, basis, inSentence)
                    .filter(text => text)
                    .join(' '),
            ),
        ),
    );
}

/** @param {Change} cost in nanoseconds of each second */
export function costLine({values, size, margin}) {
    const [a, b] = values.map(value => `${(value / 1e7).toFixed(2)}%`);
    const change = `${size < 0 ? '−' : '+'}${Math.abs(size / 1e7).toFixed(2)}`;
    const certainty =
        margin < Infinity
            ? ` (${change} ±${(Math.ceil(margin / 1e5) / 100).toFixed(2)} points)`
            : '';
    return h('p', {id: 'cost'}, `The profiler used ${a} of a core in A and ${b} in B${certainty}.`);
}
