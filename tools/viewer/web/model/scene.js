// From the state in the URL to what is drawn.

import {memo} from '../memo.js';
import * as state from '../state.js';
import {buildDataset} from './dataset.js';
import {keysOf} from './threads.js';
import {nodeAt} from './tree.js';
import {weigh} from './weights.js';

export const NO_FILTER = {range: '', event: '', thread: '', where: '', idle: ''};

const lastDataset = memo(),
    lastWeights = memo(),
    lastMatches = memo();

/**
 * As seconds since the epoch, so that a link outlasts the arrival of more uploads.
 * @param {Dataset} dataset
 * @param {Span} span
 */
export function spanToText({originSeconds}, {start, end}) {
    return [start, end]
        .map(Math.round)
        .map(time => {
            const seconds = Math.floor(time / 1e9);
            return `${originSeconds + seconds}.${String(time - seconds * 1e9).padStart(9, '0')}`;
        })
        .join('_');
}

/** @param {Dataset} dataset @param {string} text @returns {Span | null} */
export function spanFromText({originSeconds}, text) {
    if (!/^-?\d{1,12}\.\d{9}_-?\d{1,12}\.\d{9}$/.test(text)) return null;
    const [start, end] = text
        .split('_')
        .map(time => time.split('.').map(Number))
        .map(([seconds, nanoseconds]) => (seconds - originSeconds) * 1e9 + nanoseconds);
    return start < end ? {start, end} : null;
}

/** @param {Dataset} dataset */
export function selectedEvent({events}) {
    const key = state.get('event');
    return events.find(event => event.key === key);
}

/**
 * A tag or label with a value, as the URL holds it.
 * @param {string} key
 * @param {string} value
 */
export const condition = (key, value) => `${key.replace(/[%=]/g, encodeURIComponent)}=${value}`;

/** @param {string} text a condition */
export function partsOf(text) {
    const [key, ...value] = text.split('=');
    return [key.replace(/%25|%3D/g, decodeURIComponent), value.join('=')];
}

/** @param {string} text a condition @returns {(group: Group) => boolean} */
export function testOf(text) {
    const [key, value] = partsOf(text);
    return ({labels, tags}) => (labels.has(key) ? labels : tags).get(key) === value;
}

/** @param {RumEvent} event @param {Group} group */
function isOfProcess({process, processId}, group) {
    if (processId) return processId === group.thread.process.id;
    return !process || process === group.process;
}

/** @param {Dataset} dataset @returns {Filter} */
function filterOf(dataset) {
    const event = selectedEvent(dataset),
        threads = new Set(state.getAll('thread'));
    const tests = state.getAll('where').map(testOf);
    return {
        range: event || spanFromText(dataset, state.get('range')),
        skipsIdleTime: state.get('idle') === 'hide',
        keeps: group =>
            (!threads.size || keysOf(group.thread).some(key => threads.has(key))) &&
            tests.every(test => test(group)) &&
            (!event || isOfProcess(event, group)),
    };
}

/**
 * The search that finds only the function with this name.
 * @param {string} name
 */
export const exactly = name => `"${name}"`;

/**
 * A search is plain text. Only where no name holds all of it does a | part alternatives, and never
 * that of a C++ operator.
 * @param {Dataset} dataset
 * @param {string} search
 */
function matchesOf({functions}, search) {
    const text = search.trim().toLowerCase();
    /** @param {(name: string) => boolean} test */
    const find = test => Uint8Array.from(functions, ({name}, fn) => Number(fn > 0 && test(name)));
    /** @param {string[]} words */
    const findAny = words => find(name => words.some(word => name.toLowerCase().includes(word)));
    if (!text) return null;
    if (/^"[^]+"$/.test(text)) return find(name => exactly(name) === search.trim());
    const whole = findAny([text]);
    const words = (text.match(/(?:\boperator\|\|?|[^|])+/g) || []).map(word => word.trim());
    return whole.includes(1) ? whole : findAny(words.filter(word => word));
}

/** @param {PageData} data @returns {Scene} */
export function sceneOf(data) {
    const measure = state.get('measure'),
        search = state.get('search');
    const dataset = lastDataset([data, measure], () => buildDataset(data, measure));
    const filter = filterOf(dataset),
        chosen = state.fingerprint(...Object.keys(NO_FILTER));
    return {
        dataset,
        filter,
        weights: lastWeights([dataset, chosen], () => weigh(dataset, filter)),
        zoom: nodeAt(dataset, state.getAll('zoom')),
        matches: lastMatches([dataset, search], () => matchesOf(dataset, search)),
    };
}
