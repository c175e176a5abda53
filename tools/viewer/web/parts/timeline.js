// Each thread over time, under the RUM events.

import {ticks} from 'd3-array';
import {afterLayout, h} from '../dom.js';
import {amount, count, dateTime} from '../format.js';
import {drawLane, lanePixels} from '../graphs/lane.js';
import {isDark} from '../graphs/palette.js';
import {memo} from '../memo.js';
import {spanFromText, spanToText, testOf} from '../model/scene.js';
import * as state from '../state.js';
import {activityLegend, laneListeners} from './activities.js';
import {button, card, code, titleOf} from './controls.js';
import {eventRows} from './event_rows.js';
import {placeOver, rangeInput} from './range_input.js';

const LANES = 40;
/** @type {[number, string][]} */
const AXIS_UNITS = [
    [86400e9, 'days'],
    [3600e9, 'h'],
    [60e9, 'min'],
];
const lastCanvases = memo();

/**
 * Zooms to the selection, or back out.
 * @param {Scene} scene
 */
export function toggleTimeZoom({dataset, filter: {range}}) {
    const margin = range ? (range.end - range.start) / 10 : 0;
    const around =
        range &&
        spanToText(dataset, {
            start: Math.max(range.start - margin, dataset.span.start),
            end: Math.min(range.end + margin, dataset.span.end),
        });
    state.set({window: around && around !== state.get('window') ? around : ''});
}

/** @param {Dataset} dataset @param {Span} shown */
function axis({span}, shown) {
    const [size, unit] = AXIS_UNITS.find(([ns]) => shown.end - shown.start > 5 * ns) || [1e9, 's'];
    const marks = ticks((shown.start - span.start) / size, (shown.end - span.start) / size, 8).map(
        mark => {
            const time = span.start + mark * size,
                {left} = placeOver({start: time, end: time}, shown);
            return parseFloat(left) < 96 && h('span', {style: {left}}, `${mark} ${unit}`);
        },
    );
    return h('div', {class: 'row axis'}, h('span'), h('div', {class: 'track'}, marks));
}

/** @param {Dataset} dataset @param {Thread} thread @param {HTMLCanvasElement} canvas */
function threadRow(dataset, thread, canvas) {
    const chosen = state.getAll('thread'),
        isChosen = chosen.includes(thread.key);
    const toggled = isChosen ? chosen.filter(key => key !== thread.key) : [...chosen, thread.key];
    const times = [
        dataset.hasWall && `${titleOf(dataset, 'wall')} ${amount(thread.wall, dataset.unit)}`,
        thread.hasCpu && `${titleOf(dataset, 'cpu')} ${amount(thread.cpu)}`,
    ];
    return h(
        'div',
        {class: `row thread${chosen.length && !isChosen ? ' faint' : ''}`},
        button(
            `thread:${thread.key}`,
            [code(thread.name), h('small', {}, thread.isIdle ? 'idle' : thread.id)],
            () => state.set({thread: toggled}),
            {class: 'label', 'aria-pressed': String(isChosen)},
        ),
        h('div', {class: 'track', title: times.filter(time => time).join(', ')}, canvas),
    );
}

/** @param {Dataset} dataset @param {Span} shown */
function threadRows(dataset, shown) {
    const all = dataset.threads
        .filter(thread => !thread.isIdle || state.get('idle') !== 'hide')
        .filter(thread => thread.id || thread.wall || !dataset.hasWall)
        .filter(thread => thread.samples.some(i => dataset.samples.timed[i]));
    const threads = all.slice(0, Number(state.get('lanes')) || LANES);
    const keys = [
        dataset,
        isDark(),
        window.innerWidth,
        state.fingerprint('window', 'idle', 'lanes', 'where'),
    ];
    const canvases = lastCanvases(keys, () => {
        const blank = threads.map(thread => h('canvas', laneListeners(dataset, thread, shown)));
        afterLayout(() => {
            const width = Math.max(blank.length && blank[0].clientWidth, 1);
            const tests = state.getAll('where').map(testOf);
            const kept = dataset.groups.map(group => tests.every(test => test(group)));
            const view = {shown, width, kept, colours: lanePixels()};
            threads.forEach((thread, i) => drawLane(blank[i], dataset, thread, view));
        });
        return blank;
    });
    return [
        threads.map((thread, i) => threadRow(dataset, thread, canvases[i])),
        all.length > threads.length &&
            button(
                'more-lanes',
                `Show more of the ${count(all.length, 'thread')}`,
                () => state.set({lanes: String(4 * threads.length)}, true),
                {class: 'more'},
            ),
    ];
}

/** @param {Scene} scene */
export function timeline(scene) {
    const {
            dataset,
            filter: {range},
        } = scene,
        {span} = dataset;
    if (span.start === span.end || !(dataset.hasTimestamps || dataset.events.length)) {
        return (
            dataset.samples.count > 0 &&
            h('p', {class: 'notice'}, 'These samples have no timestamps, so there is no timeline.')
        );
    }
    const zoomed = spanFromText(dataset, state.get('window')),
        shown = zoomed || span;
    const {overlay, listeners} = rangeInput(scene, shown);
    const from = dateTime(dataset.originSeconds * 1e9 + span.start);
    return card(
        ['Timeline', h('small', {}, `${amount(span.end - span.start)} from ${from}`)],
        [
            !range && h('span', {}, 'Drag a range, or pick an event or a thread'),
            range && button('zoom-time', 'Zoom to the selection', () => toggleTimeZoom(scene)),
            zoomed && button('all-time', 'Zoom out', () => state.set({window: ''})),
        ],
        h(
            'div',
            {
                id: 'timeline',
                'data-key': 'timeline',
                tabindex: 0,
                role: 'group',
                ...listeners,
                'aria-label': 'Timeline. Arrows move the range, and with Shift its end.',
            },
            h(
                'div',
                {class: 'rows'},
                h('div', {class: 'heads'}, axis(dataset, shown), eventRows(dataset, shown)),
                dataset.hasTimestamps && threadRows(dataset, shown),
                overlay,
            ),
        ),
        dataset.hasTimestamps && activityLegend(dataset),
        dataset.samples.timed.includes(0) &&
            h(
                'p',
                {class: 'footnote'},
                'Samples without a timestamp are not drawn. A range takes an even part of each.',
            ),
    );
}
