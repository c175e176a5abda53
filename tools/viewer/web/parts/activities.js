// The timeline's legend, which also filters, and what pointing at a lane does.

import {h} from '../dom.js';
import {amount} from '../format.js';
import {memo} from '../memo.js';
import {ACTIVITIES, STATE, WAIT} from '../model/activities.js';
import {condition, partsOf} from '../model/scene.js';
import {holderOf} from '../model/why.js';
import * as state from '../state.js';
import {button} from './controls.js';
import {followLead} from './explanation.js';
import {LEAST_DRAG} from './range_input.js';

const lastDrawn = memo();

/**
 * The activities that the lanes show, and those of them that have a label to select by.
 * @param {Dataset} dataset
 */
function drawnActivities({groups, samples, measure}) {
    // A little [unobserved] time must not add the entries of profiles that have no states.
    const counts = measure === 'time' ? samples.placed : samples.timed;
    const isDrawn = new Uint8Array(groups.length);
    for (let i = 0; i < samples.count; i++) isDrawn[samples.group[i]] |= counts[i];
    const labelled = new Set(),
        present = new Set();
    for (const {activity, hasWall, hasCpu} of groups.filter((_, index) => isDrawn[index])) {
        if (activity) labelled.add(activity);
        const plain = !hasCpu ? ['unknown'] : hasWall ? ['running', 'waiting'] : ['running'];
        for (const key of activity ? [activity] : plain) present.add(key);
    }
    return {labelled, present};
}

/** @param {Dataset} dataset */
export function activityLegend(dataset) {
    const {labelled, present} = lastDrawn([dataset], () => drawnActivities(dataset));
    const conditions = state.getAll('where');
    const others = conditions.filter(text => ![STATE, WAIT].includes(partsOf(text)[0]));
    const entries = ACTIVITIES.filter(({key}) => present.has(key)).map(({key, title, label}) => {
        const content = [h('i', {style: {background: `var(--${key})`}}), title];
        if (!label || !labelled.has(key)) return h('span', {class: 'legend'}, content);
        const own = condition(label, key),
            isChosen = conditions.includes(own);
        return button(
            `activity:${key}`,
            content,
            () => state.set({where: isChosen ? others : [...others, own]}),
            {class: 'legend', title: 'Select only this', 'aria-pressed': String(isChosen)},
        );
    });
    const idle = h('span', {class: 'legend'}, h('i', {class: 'hatched'}), 'idle');
    return h('div', {id: 'activities'}, entries, dataset.samples.idle.includes(1) && idle);
}

/**
 * The longest of the samples under the pointer, since a short one is hard to aim at, or -1.
 * @param {Samples} samples
 * @param {Thread} thread
 * @param {Span} shown
 * @param {PointerEvent} pointer
 */
function sampleAt({start, end, placed, wall}, thread, shown, {currentTarget, clientX}) {
    const {left, width} = /** @type {Element} */ (currentTarget).getBoundingClientRect();
    const time = shown.start + ((shown.end - shown.start) * (clientX - left)) / width;
    return thread.samples
        .filter(i => placed[i] && start[i] <= time && time <= end[i])
        .reduce((longest, i) => (longest < 0 || wall[i] > wall[longest] ? i : longest), -1);
}

/**
 * The listeners of a lane's canvas. It names the activity under the pointer, and a click on a wait
 * for a lock leads to the holder.
 * @param {Dataset} dataset
 * @param {Thread} thread
 * @param {Span} shown
 */
export function laneListeners(dataset, thread, shown) {
    const {samples, groups} = dataset;
    let downX = NaN;
    return {
        onpointerdown(/** @type {PointerEvent} */ down) {
            downX = down.button ? NaN : down.clientX;
        },
        onpointermove(/** @type {PointerEvent} */ move) {
            const canvas = /** @type {HTMLElement} */ (move.currentTarget);
            const i = sampleAt(samples, thread, shown, move),
                group = i >= 0 && groups[samples.group[i]];
            const activity = group && ACTIVITIES.find(({key}) => key === group.activity);
            const hasHolder = group && group.labels.has('rumprof.holder');
            const hint = hasHolder ? '. Click to select its holder.' : '';
            if (activity) canvas.title = `${activity.title}: ${amount(samples.wall[i])}${hint}`;
            else canvas.removeAttribute('title');
            canvas.style.cursor = hasHolder ? 'pointer' : '';
        },
        onpointerup(/** @type {PointerEvent} */ up) {
            const isClick = Math.abs(up.clientX - downX) < LEAST_DRAG;
            const i = isClick ? sampleAt(samples, thread, shown, up) : -1;
            const holder = i >= 0 && holderOf(dataset, i);
            downX = NaN;
            if (!holder) return;
            up.preventDefault();
            const span = {start: samples.start[i], end: samples.end[i]};
            followLead(dataset, {thread: holder, span});
        },
    };
}
