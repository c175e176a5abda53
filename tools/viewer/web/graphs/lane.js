// Some threads over time: a band while they live, in which each activity is as high as its share.
// Idle time is hatched, and gets only the room that the rest leaves.

import {rgb} from 'd3-color';
import {ACTIVITIES} from '../model/activities.js';

const HEIGHT = 16;
// Samples leave slits between them, since their times are measured in sum only.
const LONGEST_SLIT_NS = 100e6;
const EMPTY_LEVEL = 1e-3;
const KEYS = [...ACTIVITIES.map(({key}) => key), 'view']; // the last colours what is filtered out
const [RUNNING, WAITING, UNKNOWN] = ['running', 'waiting', 'unknown'].map(key => KEYS.indexOf(key));
/** @type {WeakMap<Thread, Map<unknown, Span>>} */
const knownLives = new WeakMap();

/**
 * Shares a change between the two columns around x.
 * @param {Float64Array} changes
 * @param {number} x
 * @param {number} change
 */
function addStep(changes, x, change) {
    const at = Math.min(Math.max(x, 0), changes.length - 2),
        column = Math.floor(at);
    changes[column] += change * (column + 1 - at);
    changes[column + 1] += change * (at - column);
}

/**
 * From its first sample to its last, in each profile.
 * @param {Dataset} dataset
 * @param {Thread} thread
 */
function livesOf({samples, groups}, thread) {
    const known = knownLives.get(thread);
    if (known) return known;
    /** @type {Map<unknown, Span>} */
    const lives = new Map();
    for (const i of thread.samples) {
        const {tags, hasWall} = groups[samples.group[i]];
        if (!samples.timed[i] || !hasWall) continue;
        const life = lives.get(tags) || {start: Infinity, end: -Infinity};
        life.start = Math.min(life.start, samples.start[i]);
        life.end = Math.max(life.end, samples.end[i]);
        lives.set(tags, life);
    }
    knownLives.set(thread, lives);
    return lives;
}

/**
 * The time of each activity that the threads have, in each column of pixels, as a share of the
 * column's. Time that was measured but never seen is spread over its thread's life.
 * @param {Dataset} dataset
 * @param {Thread[]} threads
 * @param {LaneView} view
 */
function levelsOf(dataset, threads, {shown, width, kept}) {
    const {samples, groups} = dataset;
    const scale = width / (shown.end - shown.start);
    /** @type {Float64Array[]} Idle ones follow all the others. */
    const levels = [];
    // A level holds changes at first, so that a long sample costs no more than a short one.
    /** @param {number} activity @param {number} start @param {number} end @param {number} time */
    function add(activity, start, end, time) {
        const changes = levels[activity] || (levels[activity] = new Float64Array(width + 2));
        const length = end - start || 1 / scale,
            right = (end - shown.start) * scale;
        addStep(changes, right - length * scale, time / length);
        addStep(changes, right, -time / length);
    }
    /** @param {number} i */
    function addSample(i) {
        const {activity, tags, hasCpu, thread} = groups[samples.group[i]];
        const isSpread = dataset.measure === 'time' && !samples.placed[i];
        const life = isSpread && livesOf(dataset, thread).get(tags);
        const start = life ? life.start : samples.start[i],
            end = life ? life.end : samples.end[i];
        if (!samples.timed[i] || end < shown.start || start > shown.end) return;
        const wall = samples.wall[i],
            cpu = samples.cpu[i];
        const hatching = samples.idle[i] * KEYS.length;
        if (!kept[samples.group[i]]) {
            add(KEYS.length - 1, start, end, wall);
        } else if (activity) {
            add(KEYS.indexOf(activity) + hatching, start, end, wall || cpu);
        } else {
            add(RUNNING, start, end, cpu);
            add((hasCpu ? WAITING : UNKNOWN) + hatching, start, end, Math.max(wall - cpu, 0));
        }
    }
    for (const thread of threads) thread.samples.forEach(addSample);
    return levels.flatMap((level, activity) => {
        for (let x = 1; x < width; x++) level[x] += level[x - 1];
        return [{activity, level}];
    });
}

/** Each activity's colour, as a pixel. */
export function lanePixels() {
    const style = getComputedStyle(document.documentElement);
    return KEYS.map(key => {
        const {r, g, b} = rgb(style.getPropertyValue(`--${key}`).trim());
        return new Uint32Array(Uint8Array.of(r, g, b, 255).buffer)[0];
    });
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Dataset} dataset
 * @param {Thread[]} threads
 * @param {LaneView} view
 */
export function drawLane(canvas, dataset, threads, view) {
    const {shown, width, colours} = view,
        scale = width / (shown.end - shown.start);
    // Setting pixels is many times faster than a rectangle for each column.
    const image = new ImageData(width, HEIGHT),
        pixels = new Uint32Array(image.data.buffer);
    const isAlive = new Uint8Array(width),
        levels = levelsOf(dataset, threads, view);
    for (const {start, end} of threads.flatMap(thread => [...livesOf(dataset, thread).values()])) {
        const [left, right] = [start, end].map(time => Math.max((time - shown.start) * scale, 0));
        isAlive.fill(1, Math.floor(left), Math.ceil(right));
    }
    for (let x = 0, from = -Infinity, sum = 0, idle = 0; x < width; x++) {
        let own = 0,
            ownIdle = 0;
        for (const {activity, level} of levels) {
            own += level[x];
            if (activity >= KEYS.length - 1) ownIdle += level[x];
        }
        if (own >= EMPTY_LEVEL) {
            from = x;
            sum = own;
            idle = ownIdle;
        } else if (!isAlive[x] || x - from > LONGEST_SLIT_NS * scale) {
            for (let at = x; isAlive[x] && at < pixels.length; at += width)
                pixels[at] = colours[UNKNOWN];
            continue;
        }
        // Without wall time, the rest of a column is blank.
        const whole = sum > 1 ? Math.max(sum - idle, 1) : isAlive[x] ? sum : 1;
        let y = 0,
            below = 0;
        for (const {activity, level} of levels) {
            below = Math.min(below + level[from], whole);
            for (const top = Math.ceil((HEIGHT * below) / whole - 0.2); y < top; y++) {
                if (activity < KEYS.length || (x + y) % 4 === 0)
                    pixels[(HEIGHT - 1 - y) * width + x] = colours[activity % KEYS.length];
            }
        }
    }
    Object.assign(canvas, {width, height: HEIGHT});
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    context.putImageData(image, 0, 0);
}
