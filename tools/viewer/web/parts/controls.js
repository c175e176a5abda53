// Small pieces that many parts of the page use.

import {h} from '../dom.js';
import {amount, count, percent, plusMinus, whole} from '../format.js';

/**
 * @param {string} key
 * @param {Child} label
 * @param {() => void} onclick
 * @param {object} [more] attributes
 */
export function button(key, label, onclick, more) {
    return h('button', {type: 'button', 'data-key': key, onclick, ...more}, label);
}

/**
 * @param {string} label
 * @param {string} chosen
 * @param {string[][]} choices pairs of value and text
 * @param {(value: string) => void} choose
 */
export function dropdown(label, chosen, choices, choose) {
    const all = choices.some(([value]) => value === chosen)
        ? choices
        : [...choices, [chosen, chosen]];
    const select = h(
        'select',
        {'data-key': label, onchange: () => choose(select.value)},
        all.map(([value, text]) => h('option', {value, selected: value === chosen}, text)),
    );
    return h('label', {class: 'field'}, h('span', {}, label), select);
}

/**
 * Rounded, with the exact value on hover.
 * @param {number} value
 * @param {string} [unit]
 */
export function figure(value, unit = 'nanoseconds') {
    return h('data', {value: String(value), title: `${whole(value)} ${unit}`}, amount(value, unit));
}

const MARGIN_MEANING =
    '± is a 95% margin of sampling error: 19 times in 20, the truth is within it.';

export const marginNote = () => h('p', {class: 'footnote'}, MARGIN_MEANING);

/** @param {number} time 0 keeps its place empty */
export const margin = time => h('span', {class: 'margin', title: MARGIN_MEANING}, plusMinus(time));

/**
 * A figure with its share, over a bar.
 * @param {string} kind
 * @param {Child} value
 * @param {number} share
 */
export function bar(kind, value, share) {
    return h(
        'div',
        {class: `bar ${kind}`},
        h('i', {style: {width: percent(Math.min(Math.max(share, 0), 1))}}),
        value,
        h('small', {}, percent(share)),
    );
}

/** @param {string} name */
export const code = name => h('bdi', {class: 'name', title: name}, name);

/** @param {Child} title @param {Child} aside @param {Child[]} content */
export function card(title, aside, ...content) {
    return h(
        'section',
        {class: 'card'},
        h('header', {}, h('h2', {}, title), h('div', {class: 'aside'}, aside)),
        content,
    );
}

/** @param {string[]} colours @param {string} low @param {string} high */
export function rampLegend(colours, low, high) {
    const background = `linear-gradient(to right, ${colours.join()})`;
    return h('span', {class: 'legend'}, low, h('i', {class: 'ramp', style: {background}}), high);
}

/** @param {number} errors @param {number} warnings */
export function verdict(errors, warnings) {
    const parts = [errors && count(errors, 'error'), warnings && count(warnings, 'warning')];
    return h(
        'span',
        {class: `badge ${errors ? 'error' : warnings ? 'warning' : 'good'}`},
        parts.filter(part => part).join(', ') || 'Valid',
    );
}

/**
 * The title of a sample type that is in the table, and else undefined.
 * @param {PageData} data
 * @param {string} key its word, or its name and unit as in a measure
 */
export function knownTitle({sampleTypes}, key) {
    const type = sampleTypes.find(({word, name, unit}) => [word, `${name}/${unit}`].includes(key));
    return type && type.title[0].toUpperCase() + type.title.slice(1);
}

/**
 * A measure other than time stands in the place of wall time.
 * @param {Dataset} dataset
 * @param {'wall' | 'cpu'} kind
 */
export function titleOf({data, measure}, kind) {
    const key = kind === 'cpu' || measure === 'time' ? kind : measure;
    return knownTitle(data, key) || measure.slice(0, measure.lastIndexOf('/'));
}
