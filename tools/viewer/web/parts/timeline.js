// Each thread over time, under the RUM events.

import {ticks} from 'd3-array';
import {h} from '../dom.js';
import {amount, dateTime} from '../format.js';
import {memo} from '../memo.js';
import {spanFromText, spanToText} from '../model/scene.js';
import * as state from '../state.js';
import {activityLegend} from './activities.js';
import {button, card} from './controls.js';
import {eventRows} from './event_rows.js';
import {laneFinder, laneRows} from './lanes.js';
import {placeOver, rangeInput} from './range_input.js';

/** @type {[number, string][]} */
const AXIS_UNITS = [
    [86400e9, 'days'],
    [3600e9, 'h'],
    [60e9, 'min'],
];
const lastUntimed = memo();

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

/**
 * The CPU time that a run spent outside its windows is one such sample, and seldom matters.
 * @param {Dataset} dataset
 */
function hasUntimedSamples({samples: {count, timed, wall, cpu}}) {
    let all = 0,
        untimed = 0;
    for (let i = 0; i < count; i++) {
        if (!timed[i] && wall[i]) return true;
        all += cpu[i];
        untimed += timed[i] ? 0 : cpu[i];
    }
    return untimed > all / 100;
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
            dataset.hasTimestamps && laneFinder(dataset),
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
                dataset.hasTimestamps && laneRows(dataset, shown),
                overlay,
            ),
        ),
        dataset.hasTimestamps && activityLegend(dataset),
        lastUntimed([dataset], () => hasUntimedSamples(dataset)) &&
            h(
                'p',
                {class: 'footnote'},
                'Samples without a timestamp are not drawn. A range takes an even part of each.',
            ),
    );
}
