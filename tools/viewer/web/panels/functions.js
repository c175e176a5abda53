// The table of functions, with the callers and callees of one.

import {greatest, range} from 'd3-array';
import {h} from '../dom.js';
import {ratio} from '../format.js';
import {memo} from '../memo.js';
import {functionMargins} from '../model/margin.js';
import {byFunction, waiting} from '../model/weights.js';
import {bar, button, card, figure, margin, marginNote, titleOf} from '../parts/controls.js';
import {difference, sortedTable} from '../parts/table.js';
import * as state from '../state.js';
import {functionCard, functionLink} from './function_card.js';

const lastTimes = memo();

/** @typedef {import('../parts/table.js').Column} Column */

/** Whether functions count with what they call. */
export const scope = () => (state.get('scope') === 'total' ? 'total' : 'self');

export function scopeSwitch() {
    return h(
        'span',
        {class: 'switch'},
        [
            ['self', 'Self'],
            ['total', 'With callees'],
        ].map(([value, text]) =>
            button(`scope:${value}`, text, () => state.set({scope: value}), {
                'aria-pressed': String(value === scope()),
            }),
        ),
    );
}

/**
 * The functions that have some time and fit the search.
 * @param {Scene} scene
 * @param {Times} times
 */
function listed({dataset, matches}, {wall, cpu}) {
    return range(1, dataset.functions.length).filter(
        fn => (!matches || matches[fn]) && (wall[fn] || cpu[fn]),
    );
}

/** @param {Dataset} dataset @param {number} subject @returns {Column} */
export function nameColumn({functions}, subject) {
    return {
        key: 'name',
        title: 'Function',
        valueOf: fn => functions[fn].name,
        show: fn => functionLink(functions[fn], 'row', fn === subject),
    };
}

/**
 * @param {Scene} scene
 * @param {Times} times by function
 * @param {{kind: Kind, margins: Margins}} [shown] the column that has margins
 * @returns {Column[]}
 */
function timeColumns({dataset, weights: {total: all}}, times, shown) {
    /** @param {string} key @param {string} title @param {(of: Times, at: number) => number} of */
    const column = (key, title, of) => ({
        key,
        title,
        valueOf: (/** @type {number} */ fn) => of(times, fn),
        show: (/** @type {number} */ fn) =>
            bar(
                key,
                [
                    figure(of(times, fn), dataset.unit),
                    shown && key === shown.kind && margin(shown.margins(shown.kind, fn)),
                ],
                ratio(of(times, fn), of(all, 0)),
            ),
    });
    const gapOf = (/** @type {number} */ fn) =>
        ratio(times.cpu[fn], all.cpu[0]) - ratio(times.known[fn], all.known[0]);
    return [
        ...(dataset.hasWall
            ? [column('wall', titleOf(dataset, 'wall'), (of, at) => of.wall[at])]
            : []),
        ...(dataset.hasCpu ? [column('cpu', titleOf(dataset, 'cpu'), (of, at) => of.cpu[at])] : []),
        ...(dataset.hasWall && dataset.hasCpu
            ? [
                  column('waiting', 'Waiting', waiting),
                  {
                      key: 'gap',
                      title: 'Gap',
                      valueOf: gapOf,
                      hint: 'Its share of CPU time less its share of wall time, in points',
                      show: (/** @type {number} */ fn) => difference('gap', gapOf(fn)),
                  },
              ]
            : []),
    ];
}

/** @param {Scene} scene */
export function functionsPanel(scene) {
    const {dataset, weights} = scene;
    const times = lastTimes([weights], () => byFunction(dataset, weights))[scope()];
    const fns = listed(scene, times),
        margins = functionMargins(scene, scope());
    // Names need the room, so only one column has margins: CPU time, if the table is sorted by it.
    const kind = dataset.hasWall && !state.get('sort').endsWith('cpu') ? 'wall' : 'cpu';
    const hasMargins = fns.some(fn => margins(kind, fn));
    const columns = timeColumns(scene, times, hasMargins ? {kind, margins} : undefined),
        name = state.get('function');
    const named = dataset.functions.findIndex((fn, i) => i > 0 && fn.name === name);
    const subject = named > 0 ? named : greatest(fns, fn => times.wall[fn] || times.cpu[fn]) || 0;
    return h(
        'div',
        {class: `pair wide-left with-function${hasMargins ? ` margins-${kind}` : ''}`},
        card(
            [
                'Functions',
                columns.length > 2 &&
                    h('small', {}, 'a positive gap is CPU time that wall time understates'),
            ],
            scopeSwitch(),
            sortedTable(
                'sort',
                [nameColumn(dataset, subject), ...columns],
                fns,
                dataset.hasWall ? '-wall' : '-cpu',
            ),
            hasMargins && marginNote(),
        ),
        subject > 0 && functionCard(scene, subject, named > 0),
    );
}
