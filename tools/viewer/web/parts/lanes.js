// The timeline's rows of threads. Those of several processes are grouped, and groups fold.

import {sum} from 'd3-array';
import {afterLayout, h} from '../dom.js';
import {amount, count} from '../format.js';
import {drawLane, lanePixels} from '../graphs/lane.js';
import {isDark} from '../graphs/palette.js';
import {memo} from '../memo.js';
import {testOf} from '../model/scene.js';
import {keysOf, lanesOf} from '../model/threads.js';
import * as state from '../state.js';
import {laneListeners} from './activities.js';
import {button, titleOf} from './controls.js';
import {shortName} from './function_name.js';

/** How many rows there are at first, and how many of those are in sight without scrolling. */
const LANES = 40,
    IN_SIGHT = 12;
const INDENT = 12;
const lastCanvases = memo();
/** @type {IntersectionObserver | undefined} */
let watcher;

/** @typedef {{lane: Lane, depth: number, isOpen: boolean}} Row */

const finder = h('input', {
    type: 'search',
    'data-key': 'find-lanes',
    placeholder: 'Filter by name or id',
    'aria-label': 'Filter the processes and threads by name or id',
});
finder.addEventListener('input', () => state.set({find: finder.value, fold: ''}, true));

/** @param {Dataset} dataset */
export function laneFinder({threads}) {
    if (finder.value !== state.get('find')) finder.value = state.get('find');
    // Moving it into the new card takes its focus before `fill` can see that.
    if (document.activeElement === finder) afterLayout(() => finder.focus({preventScroll: true}));
    return (threads.length > IN_SIGHT || finder.value !== '') && finder;
}

/** @param {Dataset} dataset */
function shownThreads({threads, samples, hasWall}) {
    const hidesIdle = state.get('idle') === 'hide',
        text = state.get('find').trim().toLowerCase();
    /** @param {Thread | Process} named */
    const fits = ({name, id}) => name.toLowerCase().includes(text) || id.startsWith(text);
    return threads
        .filter(thread => !(hidesIdle && thread.isIdle) && (fits(thread) || fits(thread.process)))
        .filter(thread => thread.id || thread.wall || !hasWall)
        .filter(thread => thread.samples.some(i => samples.timed[i]));
}

/**
 * Groups start open if there are few threads. The state lists those that the user turned.
 * @param {Thread[]} threads
 */
function rowsOf(threads) {
    const turned = new Set(state.getAll('fold')),
        startsOpen = threads.length <= IN_SIGHT;
    /** @param {Lane[]} lanes @param {number} depth @returns {Row[]} */
    const unfold = (lanes, depth) =>
        lanes.flatMap(lane => {
            const isOpen = startsOpen !== turned.has(lane.key);
            return [{lane, depth, isOpen}, ...(isOpen ? unfold(lane.children, depth + 1) : [])];
        });
    return unfold(lanesOf(threads), 0);
}

/** @param {Row} row */
function folder({lane: {key, name}, isOpen}) {
    const turned = state.getAll('fold');
    const fold = turned.includes(key) ? turned.filter(other => other !== key) : [...turned, key];
    return button(`fold:${key}`, null, () => state.set({fold}, true), {
        class: 'fold',
        'aria-expanded': String(isOpen),
        'aria-label': `${isOpen ? 'Fold' : 'Unfold'} ${name}`,
    });
}

/**
 * A row takes the place of the chosen ones above and below it.
 * @param {Lane} lane
 */
function toggleChoice({key, threads}) {
    const chosen = state.getAll('thread'),
        related = new Set(chosen.includes(key) ? [key] : threads.flatMap(keysOf));
    const others = chosen.filter(other => !related.has(other));
    state.set({thread: chosen.includes(key) ? others : [...others, key]});
}

/**
 * @param {Dataset} dataset
 * @param {Row} row
 * @param {{canvas: HTMLCanvasElement, chosen: Set<string>, hasGroups: boolean}} look
 */
function laneRow(dataset, row, {canvas, chosen, hasGroups}) {
    const {key, name, detail, threads, children} = row.lane;
    const isFaint = chosen.size && !threads.some(t => keysOf(t).some(each => chosen.has(each)));
    const [wall, cpu] = [sum(threads, t => t.wall), sum(threads, t => t.cpu)];
    const times = [
        children.length > 0 && count(threads.length, 'thread'),
        dataset.hasWall && `${titleOf(dataset, 'wall')} ${amount(wall, dataset.unit)}`,
        threads.some(t => t.hasCpu) && `${titleOf(dataset, 'cpu')} ${amount(cpu)}`,
    ];
    return h(
        'div',
        {class: `row ${children.length ? 'group' : 'thread'}${isFaint ? ' faint' : ''}`},
        h(
            'div',
            {class: 'head', style: {paddingLeft: `${row.depth * INDENT}px`}},
            hasGroups && (children.length ? folder(row) : h('span', {class: 'fold'})),
            button(
                `thread:${key}`,
                [shortName(name), h('small', {}, detail)],
                () => toggleChoice(row.lane),
                {class: 'label', 'aria-pressed': String(chosen.has(key))},
            ),
        ),
        h('div', {class: 'track', title: times.filter(time => time).join(', ')}, canvas),
    );
}

/**
 * Those out of sight are drawn when they come into it.
 * @param {Dataset} dataset
 * @param {Lane[]} lanes
 * @param {Span} shown
 */
function canvasesOf(dataset, lanes, shown) {
    const canvases = lanes.map(({threads, children}) =>
        h('canvas', children.length ? {} : laneListeners(dataset, threads[0], shown)),
    );
    afterLayout(() => {
        const width = Math.max(canvases.length && canvases[0].clientWidth, 1);
        const tests = state.getAll('where').map(testOf);
        const kept = dataset.groups.map(group => tests.every(test => test(group)));
        const view = {shown, width, kept, colours: lanePixels()};
        const draw = (/** @type {number} */ i) =>
            drawLane(canvases[i], dataset, lanes[i].threads, view);
        if (watcher) watcher.disconnect();
        watcher = new IntersectionObserver((entries, observer) => {
            for (const {target} of entries.filter(entry => entry.isIntersecting)) {
                observer.unobserve(target);
                draw(canvases.indexOf(/** @type {HTMLCanvasElement} */ (target)));
            }
        });
        for (const [i, canvas] of canvases.entries()) {
            if (i < IN_SIGHT) draw(i);
            else watcher.observe(canvas);
        }
    });
    return canvases;
}

/** @param {Dataset} dataset @param {Span} shown */
export function laneRows(dataset, shown) {
    const all = rowsOf(shownThreads(dataset)),
        rows = all.slice(0, Number(state.get('lanes')) || LANES);
    const lanes = rows.map(row => row.lane);
    const looks = state.fingerprint('window', 'idle', 'lanes', 'where', 'fold', 'find');
    const canvases = lastCanvases([dataset, isDark(), window.innerWidth, looks], () =>
        canvasesOf(dataset, lanes, shown),
    );
    const chosen = new Set(state.getAll('thread')),
        hasGroups = lanes.some(lane => lane.children.length);
    return [
        rows.map((row, i) => laneRow(dataset, row, {canvas: canvases[i], chosen, hasGroups})),
        !all.length && state.get('find') && h('p', {class: 'empty'}, 'No process or thread fits.'),
        all.length > rows.length &&
            button(
                'more-lanes',
                `Show more of the ${count(all.length, 'row')}`,
                () => state.set({lanes: String(4 * rows.length)}, true),
                {class: 'more'},
            ),
    ];
}
