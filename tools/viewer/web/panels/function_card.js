// One function: its whole name, its hot lines, its callers and its callees.

import {groups, range, sum} from 'd3-array';
import {h} from '../dom.js';
import {count, ratio} from '../format.js';
import {linesOf} from '../model/lines.js';
import {exactly} from '../model/scene.js';
import {neighboursOf} from '../model/weights.js';
import {bar, button, figure, titleOf} from '../parts/controls.js';
import {functionName, shortName, wholeName} from '../parts/function_name.js';
import * as state from '../state.js';

const ROWS = 8;

/** @param {string} name */
export function showFunction(name) {
    state.set({function: name, tab: 'functions'});
    const card = document.getElementById('function');
    if (card) card.scrollIntoView({block: 'nearest'});
}

/** @param {Fn} fn @param {string} place @param {boolean} isSubject */
export function functionLink(fn, place, isSubject) {
    const {name, module} = fn;
    const isInName = name.endsWith(`(${module})`) || name.startsWith(`${module}+`);
    return button(
        `${place}:${name}`,
        [functionName(fn), place === 'row' && !isInName && h('small', {class: 'cut'}, module)],
        () => showFunction(name),
        {class: 'names', 'aria-pressed': String(isSubject)},
    );
}

/**
 * The rows with the largest shares of either time, and one that adds up the rest.
 * @template {Record<Kind, number>} Row
 * @param {Scene} scene
 * @param {{id: string, title: string, isSum?: boolean}} table
 * @param {Row[]} rows in the order in which to show them
 * @param {(row: Row) => [label: Child, below?: Child]} describe
 */
function timeTable({dataset, weights: {total}}, {id, title, isSum}, rows, describe) {
    /** @type {Kind[]} */
    const kinds = dataset.hasCpu ? (dataset.hasWall ? ['wall', 'cpu'] : ['cpu']) : ['wall'];
    const sums = kinds.map(kind => sum(rows, row => Math.abs(row[kind])));
    const size = (/** @type {Row} */ row) =>
        Math.max(...kinds.map((kind, i) => ratio(Math.abs(row[kind]), sums[i])));
    const largest = new Set([...rows].sort((a, b) => size(b) - size(a)).slice(0, ROWS));
    const rest = rows.filter(row => !largest.has(row));
    /** @param {Child} label @param {Row[]} counted */
    const line = (label, counted) =>
        h(
            'tr',
            {},
            h('td', {}, label),
            kinds.map(kind => {
                const time = sum(counted, row => row[kind]);
                const shown = bar(kind, figure(time, dataset.unit), ratio(time, total[kind][0]));
                return h('td', {'data-column': kind}, counted.length > 0 && shown);
            }),
        );
    const heads = [title, ...kinds.map(kind => titleOf(dataset, kind))].map(t => h('th', {}, t));
    const remark = rows.length ? count(rest.length, 'smaller one') : 'none';
    return h(
        'table',
        {class: 'functions', id},
        h('thead', {}, h('tr', {}, heads)),
        h(
            'tbody',
            {},
            rows
                .filter(row => largest.has(row))
                .map(row => {
                    const [label, below] = describe(row);
                    const cell = below && h('td', {colspan: heads.length}, below);
                    return [line(label, [row]), cell && h('tr', {class: 'below'}, cell)];
                }),
            (rest.length > 0 || !rows.length) && line(h('small', {}, remark), isSum ? rest : []),
        ),
    );
}

/** @param {Scene} scene @param {string} title @param {Times} times by function */
function neighbourTable(scene, title, {wall, cpu}) {
    const {functions} = scene.dataset;
    const rows = range(1, functions.length)
        .filter(fn => wall[fn] || cpu[fn])
        .map(fn => ({fn, wall: wall[fn], cpu: cpu[fn]}))
        .sort((a, b) => b.wall - a.wall || b.cpu - a.cpu);
    return timeTable(scene, {id: title.toLowerCase(), title}, rows, ({fn}) => [
        functionLink(functions[fn], title, false),
    ]);
}

/** @param {Scene} scene @param {string} name */
function lineTable(scene, name) {
    const rows = groups(linesOf(scene, name), row => row.source).flatMap(([, own]) =>
        own.sort((a, b) => a.line - b.line),
    );
    if (!rows.some(row => row.line)) return null;
    const table = {id: 'lines', title: 'Lines, with callees', isSum: true};
    return [
        timeTable(scene, table, rows, ({source: {path, text = {}}, line}) => {
            const place = `${path.slice(path.lastIndexOf('/') + 1)}:${line}`;
            const label = line ? shortName(place) : h('small', {}, 'unknown line');
            if (line) label.title = `${path}:${line}`;
            return [label, text[line] && h('code', {}, text[line])];
        }),
        rows.some(row => row.source.isNewer) &&
            h('p', {class: 'footnote'}, 'The file is newer than the profile, so it may differ.'),
    ];
}

/** @param {Scene} scene @param {number} subject @param {boolean} isChosen by the user */
export function functionCard(scene, subject, isChosen) {
    const {name, module, file} = scene.dataset.functions[subject];
    const {callers, callees} = neighboursOf(scene.dataset, scene.weights, subject);
    const find = () => state.set({search: exactly(name), tab: '', zoom: ''});
    return h(
        'section',
        {class: isChosen ? 'card chosen' : 'card', id: 'function'},
        wholeName(name, isChosen && button('unchoose', 'Close', () => state.set({function: ''}))),
        h(
            'p',
            {class: 'footnote'},
            [module, file].map(part => part && `${part} · `),
            button('find', 'Find in the graphs', find, {class: 'link'}),
        ),
        lineTable(scene, name),
        neighbourTable(scene, 'Callers', callers),
        neighbourTable(scene, 'Callees', callees),
    );
}
