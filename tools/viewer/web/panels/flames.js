// The two tabs of flame graphs: wall time beside CPU time, and wall time coloured by its CPU share.

import {h} from '../dom.js';
import {amount, percent, ratio} from '../format.js';
import {flameGraph} from '../graphs/flame.js';
import {along, palette, shadeOf} from '../graphs/palette.js';
import {memo} from '../memo.js';
import {foldedStacks} from '../model/folded.js';
import {nodeMargins} from '../model/margin.js';
import {exactly, selectedEvent} from '../model/scene.js';
import {functionOf} from '../model/tree.js';
import {culprits, matchedTotal, waiting, weigh} from '../model/weights.js';
import {bar, button, card, code, figure, margin, rampLegend, titleOf} from '../parts/controls.js';
import {functionName} from '../parts/function_name.js';
import * as state from '../state.js';
import {missingTime} from './missing.js';

const CULPRITS = 3;
const lastCulprits = memo();

/** @param {Scene} scene @param {number} node */
function describe(scene, node) {
    const {dataset} = scene,
        {self, total} = scene.weights;
    const fn = functionOf(dataset, node),
        margins = nodeMargins(scene, 'total');
    /**
     * @param {Kind | 'waiting'} kind
     * @param {string} title
     * @param {(times: Times, at: number) => number} of
     */
    const row = (kind, title, of) =>
        h(
            'tr',
            {class: kind},
            h('th', {}, title),
            h('td', {}, figure(of(total, node), dataset.unit)),
            h('td', {}, node > 0 && kind !== 'waiting' && margin(margins(kind, node))),
            h('td', {}, percent(ratio(of(total, node), of(total, 0)))),
            h('td', {}, figure(of(self, node), dataset.unit)),
        );
    return [
        code(fn.name),
        h('small', {}, [fn.module, fn.file].filter(part => part).join(' · ')),
        h(
            'table',
            {},
            h(
                'tr',
                {},
                ['', 'total', '', 'share', 'self'].map(text => h('td', {}, text)),
            ),
            dataset.hasWall && row('wall', titleOf(dataset, 'wall'), (times, at) => times.wall[at]),
            dataset.hasCpu && row('cpu', titleOf(dataset, 'cpu'), (times, at) => times.cpu[at]),
            total.known[node] > 0 && row('waiting', 'Waiting', waiting),
        ),
    ];
}

/**
 * Whose waits matter: those of the thread that a selected event held up, and else all but the waits
 * for work, which would crowd out the rest where there are several threads.
 * @param {Scene} scene
 */
function waitsOf({dataset, filter, weights}) {
    const event = selectedEvent(dataset);
    const own = event && !state.get('thread') && dataset.analysedThreads[event.thread];
    if (own) {
        const keeps = (/** @type {Group} */ group) => group.thread === own && filter.keeps(group);
        return {waits: weigh(dataset, {...filter, keeps}), remark: `, on thread ${own.name}`};
    }
    const threads = new Set(dataset.groups.filter(filter.keeps).map(group => group.thread.key));
    threads.delete('none');
    const skipsIdleTime = threads.size > 1 && dataset.samples.idle.includes(1);
    const waits = skipsIdleTime ? weigh(dataset, {...filter, skipsIdleTime}) : weights;
    return {waits, remark: waits.total.wall[0] < weights.total.wall[0] ? ', idle time aside' : ''};
}

/** @param {Scene} scene */
function culpritsOf(scene) {
    const {dataset, weights} = scene;
    return lastCulprits([weights], () => {
        const {waits, remark} = waitsOf(scene),
            isKnown = waits.total.known[0] > 0;
        /** @param {Times} times @param {number} node */
        const wallOf = (times, node) => (isKnown ? waiting(times, node) : times.wall[node]);
        return {
            wall: {
                title: (isKnown ? 'Waits longest in' : 'Most in') + remark,
                rows: culprits(dataset, node => wallOf(waits.self, node), CULPRITS),
                all: wallOf(waits.total, 0),
            },
            cpu: {
                title: 'Computes most in',
                rows: culprits(dataset, node => weights.self.cpu[node], CULPRITS),
                all: weights.total.cpu[0],
            },
        };
    });
}

/** @param {Scene} scene @param {'wall' | 'cpu'} kind */
function culpritList(scene, kind) {
    const {functions, unit} = scene.dataset,
        {title, rows, all} = culpritsOf(scene)[kind];
    return h(
        'div',
        {class: 'culprits', id: `culprits-${kind}`},
        rows.length > 0 && h('h3', {}, title),
        rows.map(({fn, callee, value}) =>
            button(
                `culprit:${kind}:${fn}:${callee}`,
                [
                    h(
                        'span',
                        {class: 'names'},
                        functionName(functions[fn]),
                        callee > 0 && [h('small', {}, ' in '), functionName(functions[callee])],
                    ),
                    bar(kind, figure(value, unit), ratio(value, all)),
                ],
                () => state.set({search: exactly(functions[fn].name)}),
            ),
        ),
    );
}

/** @param {Scene} scene @param {'wall' | 'cpu'} kind */
function saveFolded({dataset, weights}, kind) {
    const href = URL.createObjectURL(new Blob([foldedStacks(dataset, weights.self[kind])]));
    h('a', {href, download: `${kind}.folded`}).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** @param {Scene} scene @param {Float64Array} totals */
function matchNote(scene, totals) {
    const matched = matchedTotal(scene, totals);
    return (
        scene.matches &&
        h(
            'span',
            {class: 'legend matched'},
            h('i', {class: 'match'}),
            figure(matched, scene.dataset.unit),
            `found, ${percent(ratio(matched, totals[0]))}`,
        )
    );
}

/** @param {Scene} scene @param {'wall' | 'cpu'} kind */
function side(scene, kind) {
    const {dataset} = scene,
        totals = scene.weights.total[kind];
    const title = titleOf(dataset, kind);
    const family = palette()[kind];
    const meaning = kind === 'wall' ? 'where threads are, running or not' : 'where they compute';
    return card(
        [
            h('i', {class: `dot ${kind}`}),
            title,
            dataset.measure === 'time' && h('small', {}, meaning),
        ],
        [
            matchNote(scene, totals),
            button(`folded:${kind}`, 'Folded stacks', () => saveFolded(scene, kind), {
                title: 'Save the selection as text, a line for each stack',
            }),
        ],
        culpritList(scene, kind),
        flameGraph(scene, {
            key: `flame:${kind}`,
            title,
            totals,
            colourOf: node => shadeOf(family, functionOf(dataset, node)),
            figureOf: node => amount(totals[node], dataset.unit),
            describe: node => describe(scene, node),
        }),
    );
}

/** @param {Scene} scene */
export function sideBySide(scene) {
    const {hasWall, hasCpu, measure} = scene.dataset;
    if (measure !== 'time') return side(scene, 'wall');
    if (!hasWall) return [side(scene, 'cpu'), missingTime(scene.dataset)];
    return h(
        'div',
        {class: 'pair'},
        side(scene, 'wall'),
        hasCpu ? side(scene, 'cpu') : missingTime(scene.dataset),
    );
}

/** @param {Scene} scene */
export function byCpuShare(scene) {
    const {dataset} = scene,
        {wall, cpu, known} = scene.weights.total,
        colours = palette();
    if (!dataset.hasWall || !dataset.hasCpu) return missingTime(dataset);
    const shareOf = (/** @type {number} */ node) => ratio(cpu[node], known[node]);
    return card(
        [titleOf(dataset, 'wall'), h('small', {}, 'coloured by how much of it is on a CPU')],
        [matchNote(scene, wall), rampLegend(colours.share, 'all waiting', 'all CPU')],
        flameGraph(scene, {
            key: 'flame:share',
            title: 'Wall time by CPU share',
            totals: wall,
            colourOf: node => (known[node] ? along(colours.share, shareOf(node)) : colours.unknown),
            figureOf: node =>
                amount(wall[node]) +
                (known[node] ? `, ${Math.round(100 * shareOf(node))}% CPU` : ''),
            describe: node => describe(scene, node),
        }),
    );
}
