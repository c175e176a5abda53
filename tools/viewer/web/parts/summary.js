// The totals of the selection, and the filters that make it.

import {h} from '../dom.js';
import {amount, count, percent, ratio} from '../format.js';
import {condition, NO_FILTER, partsOf, selectedEvent} from '../model/scene.js';
import {keysOf, processName} from '../model/threads.js';
import {waiting} from '../model/weights.js';
import * as state from '../state.js';
import {button, dropdown, figure, knownTitle, titleOf} from './controls.js';
import {eventTitle} from './event_rows.js';

const MAX_CHOICES = 200;
const UNHELPFUL = ['thread id', 'rum.view_id', 'profile_seq', 'rumprof.holder'];
const USUAL = ['version', 'cohort', 'service', 'env', 'session', 'view', 'profile', 'thread name'];

/**
 * The tags and labels that tell samples apart, the usual ones first.
 * @param {Dataset} dataset
 */
export function distinctions({facets}) {
    return [...new Set([...USUAL, ...facets.keys()])]
        .filter(key => !UNHELPFUL.includes(key))
        .map(key => ({key, values: [...(facets.get(key) || [])].slice(0, MAX_CHOICES)}))
        .filter(({values}) => values.length > 1);
}

/** @param {Dataset} dataset */
export function conditionChoices(dataset) {
    return distinctions(dataset).flatMap(({key, values}) =>
        values.map(value => [condition(key, value), `${key}: ${value}`]),
    );
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child} value
 * @param {Child} [detail]
 */
function total(id, title, value, detail) {
    return h(
        'div',
        {class: `total ${id}`, id: `total-${id}`},
        h('span', {}, title),
        h('strong', {}, value),
        h('small', {}, detail),
    );
}

/** @param {Scene} scene */
function totals({dataset, weights: {total: all}}) {
    const isUnrecorded = dataset.wallOnly > 0 && all.wall[0] > 0 && !all.known[0];
    const hasBoth = dataset.hasWall && dataset.hasCpu && !isUnrecorded;
    const share = (/** @type {number} */ time) => hasBoth && percent(ratio(time, all.known[0]));
    return [
        dataset.hasWall &&
            total('wall', titleOf(dataset, 'wall'), figure(all.wall[0], dataset.unit)),
        dataset.hasCpu &&
            total(
                'cpu',
                titleOf(dataset, 'cpu'),
                isUnrecorded ? 'not recorded' : figure(all.cpu[0]),
                share(all.cpu[0]),
            ),
        hasBoth && total('waiting', 'Waiting', figure(waiting(all, 0)), share(waiting(all, 0))),
    ];
}

/** @param {Dataset} dataset @param {string[]} keys */
function threadsTitle(dataset, keys) {
    const chosen = new Set(keys);
    const threads = dataset.threads.filter(thread => keysOf(thread).some(key => chosen.has(key)));
    if (keys.length > 1 || !threads.length) return count(threads.length, 'thread');
    const {name, process} = threads[0],
        processes = new Set(threads.map(thread => thread.process)).size;
    if (keys[0] === threads[0].key) return `thread ${name}`;
    return processes > 1
        ? `${processes} processes of ${processName(process)}`
        : `process ${processName(process)} ${process.id}`;
}

/** @param {Scene} scene */
function chips({dataset, filter: {range}}) {
    const event = selectedEvent(dataset),
        conditions = state.getAll('where');
    const keys = state.getAll('thread');
    /** @param {string} text @param {import('../state.js').Changes} changes */
    const chip = (text, changes) =>
        button(`chip:${text}`, h('bdi', {}, text), () => state.set(changes), {
            class: 'chip',
            title: 'Remove this filter',
        });
    const all = [
        ...(range
            ? [
                  chip(event ? eventTitle(event) : `range of ${amount(range.end - range.start)}`, {
                      event: '',
                      range: '',
                  }),
              ]
            : []),
        ...(keys.length ? [chip(threadsTitle(dataset, keys), {thread: ''})] : []),
        ...conditions.map(text =>
            chip(partsOf(text).join(': '), {where: conditions.filter(other => other !== text)}),
        ),
    ];
    return [all, all.length > 1 && button('clear', 'Clear all', () => state.set(NO_FILTER))];
}

/** @param {Dataset} dataset */
function choosers(dataset) {
    const choices = conditionChoices(dataset),
        hidesIdle = state.get('idle') === 'hide';
    /** @param {string} added takes the place of one with the same key */
    const narrow = added =>
        state.set({
            where: [
                ...state.getAll('where').filter(text => partsOf(text)[0] !== partsOf(added)[0]),
                added,
            ],
        });
    return [
        dataset.measures.length > 1 &&
            dropdown(
                'Measure',
                dataset.measure,
                dataset.measures.map(each => [each, knownTitle(dataset.data, each) || each]),
                measure => state.set({measure}),
            ),
        choices.length > 0 &&
            dropdown('Only', '', [['', 'a view, tag or label…'], ...choices], narrow),
        (hidesIdle || dataset.samples.idle.includes(1)) &&
            h(
                'label',
                {class: 'field', title: 'The time in which threads only waited for work'},
                h('input', {
                    type: 'checkbox',
                    'data-key': 'idle',
                    checked: hidesIdle,
                    onchange: () => state.set({idle: hidesIdle ? '' : 'hide'}),
                }),
                'Hide idle time',
            ),
    ];
}

/** @param {Dataset} dataset */
function caveats({leftOut, wallOnly, cpuOnly, hasWall, hasCpu, data}) {
    const of = `of the ${count(data.uploads.length, 'profile')}`;
    return [
        leftOut > 0 && `Left out, as unreadable or without this measure: ${leftOut} ${of}.`,
        hasCpu &&
            wallOnly > 0 &&
            `CPU time was off in ${wallOnly} ${of}. ` +
                'Waiting, CPU shares and gaps come from the others alone.',
        hasWall &&
            cpuOnly > 0 &&
            `There is no wall time in ${cpuOnly} ${of}, so their waits are missing.`,
    ].map(text => text && h('p', {class: 'notice'}, text));
}

/** @param {Scene} scene */
export function summary(scene) {
    return [
        h(
            'div',
            {id: 'summary'},
            totals(scene),
            h('div', {class: 'filters'}, chips(scene), choosers(scene.dataset)),
        ),
        caveats(scene.dataset),
    ];
}
