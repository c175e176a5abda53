// Two selections against each other. They differ in length, so it is shares that are compared.

import {h} from '../dom.js';
import {percent, points, ratio} from '../format.js';
import {flameGraph} from '../graphs/flame.js';
import {along, palette} from '../graphs/palette.js';
import {memo} from '../memo.js';
import {condition, testOf} from '../model/scene.js';
import {functionOf} from '../model/tree.js';
import {byFunction, weigh} from '../model/weights.js';
import {bar, button, card, code, dropdown, figure, rampLegend, titleOf} from '../parts/controls.js';
import {conditionChoices, distinctions} from '../parts/summary.js';
import {difference, sortedTable} from '../parts/table.js';
import * as state from '../state.js';
import {listed, nameColumn, scope, scopeSwitch} from './functions.js';

const RANGES = [
    ['outside', 'outside the selected time'],
    ['inside', 'the selected time'],
];
const FULL_COLOUR = 0.2;
const lastSides = memo();

/** @typedef {{nodes: Weights, functions: Weights}} Side */
/** @typedef {'wall' | 'cpu'} Kind */

/**
 * Two versions or cohorts if there are such, else a selected time and the rest.
 * @param {Scene} scene
 */
function usualPair({dataset, filter}) {
    const all = distinctions(dataset);
    const asked = all.find(({key}) => key === state.get('by')),
        first = asked || all[0];
    if (filter.range && !(first && ['version', 'cohort'].includes(first.key))) {
        return RANGES.map(([value]) => value);
    }
    return first ? first.values.slice(-2).map(value => condition(first.key, value)) : [];
}

/** @param {Scene} scene @param {string} choice @returns {Side} */
function sideOf({dataset, filter}, choice) {
    const test = RANGES.some(([value]) => value === choice) ? () => true : testOf(choice);
    const nodes = weigh(dataset, {
        range: filter.range,
        outside: choice === 'outside',
        keeps: group => filter.keeps(group) && test(group),
    });
    return {nodes, functions: byFunction(dataset, nodes)};
}

/**
 * @param {Dataset} dataset
 * @param {Kind} kind
 * @param {Side[]} sides
 * @param {number} node
 */
function describe(dataset, kind, sides, node) {
    return [
        code(functionOf(dataset, node).name),
        h(
            'table',
            {},
            sides.map(({nodes: {total}}, i) =>
                h(
                    'tr',
                    {},
                    h('th', {}, 'AB'[i]),
                    h('td', {}, figure(total[kind][node], dataset.unit)),
                    h('td', {}, percent(ratio(total[kind][node], total[kind][0]))),
                ),
            ),
        ),
    ];
}

/**
 * A frame is as wide as its mean share, so one that only A or B has shows too.
 * @param {Scene} scene
 * @param {Kind} kind
 * @param {Side[]} sides
 */
function graph(scene, kind, sides) {
    const {dataset} = scene,
        [a, b] = sides.map(side => side.nodes.total[kind]);
    const title = [h('i', {class: `dot ${kind}`}), titleOf(dataset, kind)],
        {change} = palette();
    if (!a[0] || !b[0]) {
        const lacking = a[0] ? 'B has' : b[0] ? 'A has' : 'A and B have';
        return card(title, null, h('p', {class: 'empty'}, `${lacking} none to compare.`));
    }
    const changeOf = (/** @type {number} */ node) => b[node] / b[0] - a[node] / a[0];
    const depthOf = (/** @type {number} */ node) =>
        Math.sign(changeOf(node)) * Math.sqrt(Math.abs(changeOf(node)) / FULL_COLOUR);
    return card(
        title,
        rampLegend(change, 'smaller share in B', 'larger'),
        flameGraph(scene, {
            key: `flame:${kind}`,
            title: `The change in ${titleOf(dataset, kind)}`,
            totals: a.map((value, node) => value / a[0] + b[node] / b[0]),
            colourOf: node => along(change, (1 + depthOf(node)) / 2),
            figureOf: node => (node ? points(changeOf(node)) : ''),
            describe: node => describe(dataset, kind, sides, node),
        }),
    );
}

/**
 * @param {Dataset} dataset
 * @param {Kind} kind
 * @param {Side[]} sides
 * @returns {import('../parts/table.js').Column[]}
 */
function columnsOf(dataset, kind, sides) {
    const values = sides.map(side => side.functions[scope()][kind]),
        title = titleOf(dataset, kind);
    /** @param {number} i @param {number} fn */
    const shareOf = (i, fn) => ratio(values[i][fn], sides[i].nodes.total[kind][0]);
    const changeOf = (/** @type {number} */ fn) => shareOf(1, fn) - shareOf(0, fn);
    return [
        ...['a', 'b'].map((name, i) => ({
            key: `${kind}-${name}`,
            title: `${title}, ${name.toUpperCase()}`,
            valueOf: (/** @type {number} */ fn) => values[i][fn],
            show: (/** @type {number} */ fn) =>
                bar(kind, figure(values[i][fn], dataset.unit), shareOf(i, fn)),
        })),
        {
            key: `${kind}-change`,
            title: 'Change',
            hint: 'Its share in B less that in A, in points',
            valueOf: fn => Math.abs(changeOf(fn)),
            show: fn => difference('change', changeOf(fn)),
        },
    ];
}

/**
 * @param {Scene} scene
 * @param {Kind[]} kinds
 * @param {string[]} pair
 * @param {Side[]} sides
 */
function chooser({dataset, filter}, kinds, pair, sides) {
    const choices = [...(filter.range ? RANGES : []), ...conditionChoices(dataset)],
        [a, b] = pair;
    return h(
        'div',
        {class: 'sides'},
        ['a', 'b'].map((name, i) =>
            h(
                'div',
                {id: `side-${name}`},
                dropdown(name.toUpperCase(), pair[i], choices, value =>
                    state.set({a, b, [name]: value}),
                ),
                kinds.map(kind =>
                    h(
                        'span',
                        {class: 'legend'},
                        h('i', {class: `dot ${kind}`}),
                        `${titleOf(dataset, kind)} `,
                        figure(sides[i].nodes.total[kind][0], dataset.unit),
                    ),
                ),
            ),
        ),
        button('swap', 'Swap', () => state.set({a: b, b: a})),
    );
}

/** @param {Scene} scene */
export function comparePanel(scene) {
    const {dataset} = scene,
        usual = usualPair(scene);
    const pair = ['a', 'b'].map((name, i) => state.get(name) || usual[i]);
    if (!pair[0] || !pair[1]) {
        return card(
            'Nothing to compare yet',
            null,
            h(
                'p',
                {class: 'prose'},
                'Select a time range to set against the rest, or open several profiles.',
            ),
        );
    }
    const sides = lastSides([scene.weights, ...pair], () => pair.map(side => sideOf(scene, side)));
    /** @type {Kind[]} */
    const kinds = dataset.hasCpu ? (dataset.hasWall ? ['wall', 'cpu'] : ['cpu']) : ['wall'];
    const shared = kinds.filter(kind => sides.every(side => side.nodes.total[kind][0]));
    return [
        chooser(scene, kinds, pair, sides),
        h(
            'div',
            {class: kinds.length > 1 && 'pair'},
            kinds.map(kind => graph(scene, kind, sides)),
        ),
        shared.length > 0 &&
            card(
                'Functions',
                scopeSwitch(),
                sortedTable(
                    'order',
                    [nameColumn(dataset, 0), ...shared.flatMap(k => columnsOf(dataset, k, sides))],
                    listed(scene, ...sides.map(side => side.functions[scope()])),
                    `-${shared[shared.length - 1]}-change`,
                ),
            ),
    ];
}
