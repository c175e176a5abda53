// Two selections against each other: the choice of sides, the answer, the graphs and the functions.

import {range} from 'd3-array';
import {h} from '../dom.js';
import {percent, ratio} from '../format.js';
import {flameGraph} from '../graphs/flame.js';
import {along, palette} from '../graphs/palette.js';
import {memo} from '../memo.js';
import {compare} from '../model/compare.js';
import {isBeyondChance} from '../model/compare_chance.js';
import {RANGES, sideOf, usualPair} from '../model/compare_sides.js';
import {basesOf, costOf, populationOf} from '../model/compare_trials.js';
import {functionOf} from '../model/tree.js';
import {changeFigure, divided, MARGIN_MEANING, SHARE, sizeText} from '../parts/change.js';
import {bar, button, card, code, dropdown, rampLegend, titleOf} from '../parts/controls.js';
import {conditionChoices, distinctions} from '../parts/summary.js';
import {sortedTable} from '../parts/table.js';
import * as state from '../state.js';
import {answerCard, basisText, costLine, hasBothSides} from './compare_answer.js';
import {nameColumn, scope, scopeSwitch} from './functions.js';

/** A change of this much of the whole has the full colour, and the least has this much of that. */
const FULL_COLOUR = 0.2,
    FAINTEST = 0.25;
const lastSides = memo(),
    lastComparisons = memo();

/** @param {Comparison} comparison @param {number} side @param {number} value */
const shareOf = ({whole}, side, value) => ratio(value, whole.values[side]);

/**
 * @param {Dataset} dataset
 * @param {Comparison} comparison
 * @param {string} unit
 * @param {number} node
 */
function describe(dataset, comparison, unit, node) {
    const change = comparison.changeOf('node', node);
    const rows = change.values.map((value, side) =>
        h(
            'tr',
            {},
            h('th', {}, 'AB'[side]),
            h('td', {}, divided(value, unit)),
            unit !== SHARE && h('td', {}, percent(shareOf(comparison, side, value))),
        ),
    );
    return [code(functionOf(dataset, node).name), h('table', {}, rows), changeFigure(change, unit)];
}

/**
 * A frame is as wide as its time on both sides, so one that only A or B has shows too.
 * @param {Scene} scene
 * @param {Comparison} comparison
 * @param {string} unit
 */
function graph(scene, comparison, unit) {
    const {dataset} = scene,
        {kind, whole, changeOf, valueOf} = comparison;
    const colours = palette().change,
        full = FULL_COLOUR * Math.max(...whole.values);
    /** @param {number} node */
    function depthOf(node) {
        const change = changeOf('node', node),
            depth = Math.max(Math.sqrt(Math.abs(change.size) / full), FAINTEST);
        return isBeyondChance(change) ? Math.sign(change.size) * depth : 0;
    }
    return card(
        [h('i', {class: `dot ${kind}`}), titleOf(dataset, kind)],
        rampLegend(colours, 'less in B', 'more'),
        flameGraph(scene, {
            key: `flame:${kind}`,
            title: `The change in ${titleOf(dataset, kind)}`,
            totals: new Float64Array(dataset.tree.size).map(
                (_, node) => valueOf(0, 'node', node) + valueOf(1, 'node', node),
            ),
            colourOf: node => along(colours, (1 + depthOf(node)) / 2),
            figureOf: node => (depthOf(node) ? sizeText(changeOf('node', node).size, unit) : ''),
            describe: node => describe(dataset, comparison, unit, node),
        }),
    );
}

/**
 * @param {Dataset} dataset
 * @param {Comparison} comparison
 * @param {string} unit
 * @returns {import('../parts/table.js').Column[]}
 */
function columnsOf(dataset, comparison, unit) {
    const {kind, changeOf, valueOf} = comparison,
        rows = scope();
    return [
        ...['a', 'b'].map((name, side) => ({
            key: `${kind}-${name}`,
            title: `${titleOf(dataset, kind)}, ${name.toUpperCase()}`,
            valueOf: (/** @type {number} */ fn) => valueOf(side, rows, fn),
            show(/** @type {number} */ fn) {
                const value = valueOf(side, rows, fn);
                const figure = unit !== SHARE && divided(value, unit);
                return bar(kind, figure, shareOf(comparison, side, value));
            },
        })),
        {
            key: `${kind}-change`,
            title: 'Change',
            hint: 'B less A',
            valueOf: fn => Math.abs(valueOf(1, rows, fn) - valueOf(0, rows, fn)),
            show: fn => changeFigure(changeOf(rows, fn), unit),
        },
    ];
}

/** @param {Scene} scene @param {Comparison[]} comparisons @param {string} unit */
function functionsCard({dataset, matches}, comparisons, unit) {
    const rows = scope();
    const listed = range(1, dataset.functions.length).filter(
        fn =>
            (!matches || matches[fn]) &&
            comparisons.some(({valueOf}) => valueOf(0, rows, fn) || valueOf(1, rows, fn)),
    );
    const columns = comparisons.flatMap(comparison => columnsOf(dataset, comparison, unit));
    return card(
        'Functions',
        scopeSwitch(),
        h(
            'div',
            {class: 'changes'},
            sortedTable(
                'order',
                [nameColumn(dataset, 0), ...columns],
                listed,
                `-${comparisons[0].kind}-change`,
            ),
        ),
        h('p', {class: 'footnote'}, MARGIN_MEANING),
    );
}

/** @param {Scene} scene @param {Side[]} sides @param {string[]} bases @param {string} basis */
function chooser({dataset, filter}, sides, bases, basis) {
    const choices = [...(filter.range ? RANGES : []), ...conditionChoices(dataset)],
        [a, b] = sides.map(side => side.choice);
    return h(
        'div',
        {class: 'sides'},
        ['a', 'b'].map((name, i) =>
            h(
                'div',
                {id: `side-${name}`},
                dropdown(name.toUpperCase(), sides[i].choice, choices, value =>
                    state.set({a, b, [name]: value}),
                ),
            ),
        ),
        button('swap', 'Swap', () => state.set({a: b, b: a})),
        dropdown(
            'Show',
            basis,
            bases.map(choice => [choice, basisText(choice)]),
            per => state.set({a, b, per}),
        ),
    );
}

/** @param {Scene} scene */
export function comparePanel(scene) {
    const {dataset} = scene,
        keys = distinctions(dataset).map(({key}) => key);
    const usual = usualPair(scene, keys, state.get('by')),
        pair = ['a', 'b'].map((name, i) => state.get(name) || usual[i]);
    if (!pair[0] || !pair[1]) {
        const advice = 'Select a time range to set against the rest, or open several profiles.';
        return card('Nothing to compare yet', null, h('p', {class: 'prose'}, advice));
    }
    // A link must keep its sides when a newer version arrives.
    if (!state.get('a') && /^(version|cohort)=/.test(pair[0]))
        queueMicrotask(() => state.set({a: pair[0], b: pair[1]}, true));
    /** @type {Kind[]} */
    const kinds = dataset.hasCpu ? (dataset.hasWall ? ['wall', 'cpu'] : ['cpu']) : ['wall'];
    const {sides, bases, cost} = lastSides([scene.weights, ...pair], () => {
        const both = pair.map(choice => sideOf(scene, choice, state.getAll('where')));
        const byKind = kinds.map(kind => both.map(side => populationOf(dataset, side, kind)));
        const shared = byKind.find(own => own.every(({used}) => used.length)) || byKind[0];
        const areApart = !both[0].members.some(member => both[1].members.includes(member));
        return {
            sides: both,
            bases: basesOf(dataset, both, shared),
            cost: areApart && !scene.filter.range && costOf(shared),
        };
    });
    const basis = bases.choices.includes(state.get('per')) ? state.get('per') : bases.usual;
    const all = lastComparisons([sides, basis], () =>
        kinds.map(kind => compare(dataset, sides, kind, basis)),
    );
    const shared = all.filter(hasBothSides),
        unit = basis === 'share' ? SHARE : dataset.unit;
    return [
        chooser(scene, sides, bases.choices, basis),
        cost && costLine(cost),
        h(
            'div',
            {class: all.length > 1 && 'pair answers'},
            all.map(comparison => answerCard(dataset, comparison, basis)),
        ),
        h(
            'div',
            {class: shared.length > 1 && 'pair'},
            shared.map(comparison => graph(scene, comparison, unit)),
        ),
        shared.length > 0 && functionsCard(scene, shared, unit),
    ];
}
