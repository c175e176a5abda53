// The figures of a comparison. Only a change beyond its margin has a colour.

import {h} from '../dom.js';
import {amount, percent, plusMinus, points, whole} from '../format.js';
import {isBeyondChance} from '../model/compare_chance.js';

export const MARGIN_MEANING =
    '± is the most that chance explains, given how many samples and functions there are. ' +
    'A change within it has no colour.';

/** The unit of a figure that was divided by its side's total. */
export const SHARE = 'share';

/**
 * A count may be a fraction once it is divided.
 * @param {number} value
 * @param {string} unit
 */
export function valueText(value, unit) {
    if (unit === SHARE) return percent(value);
    const text = amount(value, unit);
    return text.includes(' ') || Math.abs(value) >= 100 ? text : String(+value.toPrecision(3));
}

/** @param {number} size @param {string} unit */
export function sizeText(size, unit) {
    if (unit === SHARE) return points(size);
    return (size > 0 ? '+' : size < 0 ? '−' : '') + valueText(Math.abs(size), unit);
}

/** @param {number} margin @param {string} unit */
function marginText(margin, unit) {
    if (margin === Infinity) return '±?';
    if (unit === SHARE) return `±${(Math.ceil(1000 * margin) / 10).toFixed(1)}`;
    return unit === 'nanoseconds' ? plusMinus(margin) : `±${amount(Math.ceil(margin), unit)}`;
}

/** @param {Change} change */
export function growthText({values: [old], size}) {
    if (!size || !old) return size ? 'new' : '';
    const growth = Math.abs((100 * size) / old);
    return `${size > 0 ? '+' : '−'}${growth < 9.95 ? growth.toFixed(1) : whole(growth)}%`;
}

/** @param {number} value @param {string} unit */
export const divided = (value, unit) =>
    h('data', {value: String(unit === SHARE ? value : Math.round(value))}, valueText(value, unit));

/** @param {Change} change */
export const toneOf = change =>
    isBeyondChance(change) ? (change.size > 0 ? 'more' : 'less') : 'same';

/** @param {Change} change @param {string} unit */
export function changeFigure(change, unit) {
    return h(
        'span',
        {class: `change ${toneOf(change)}`, 'data-size': change.size, 'data-margin': change.margin},
        h('b', {}, sizeText(change.size, unit)),
        h('span', {class: 'margin', title: MARGIN_MEANING}, marginText(change.margin, unit)),
        unit !== SHARE && h('small', {}, growthText(change)),
    );
}
