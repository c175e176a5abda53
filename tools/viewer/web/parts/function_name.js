// Names that may be longer than their room.

import {h} from '../dom.js';
import {findLookalikes, shorten} from '../model/names.js';
import {button} from './controls.js';

/** @type {WeakMap<Element, import('../model/names.js').Named>} */
const shown = new WeakMap();

// The short form only covers the whole name, which can still be found, selected and read aloud.
const fitter = new ResizeObserver(entries => {
    const widths = entries.map(({target}) => target.scrollWidth);
    entries.forEach(({target, contentRect: {width}}, i) => {
        const named = shown.get(target);
        if (!named || !target.isConnected) return fitter.unobserve(target);
        if (widths[i] <= Math.ceil(width)) return target.removeAttribute('data-short');
        const room = Math.floor((named.name.length * width) / widths[i]);
        target.setAttribute('data-short', shorten(named, room));
    });
});

/**
 * Where room is short, it keeps what tells it from the other functions.
 * @param {import('../model/names.js').Named} fn
 */
export function functionName(fn) {
    const element = h('bdi', {class: 'name fitted', title: fn.name}, fn.name);
    shown.set(element, fn);
    fitter.observe(element);
    return element;
}

/**
 * The same for a name that is not of a dataset's function.
 * @param {string} name
 * @param {string[]} [others] those from which it must be told
 */
export function shortName(name, others = []) {
    const all = [name, ...others].map(each => ({name: each, addition: '', lookalikes: []}));
    findLookalikes(all);
    return functionName(all[0]);
}

/**
 * All of a name, on as many lines as it needs, and a button that copies it.
 * @param {string} name
 * @param {Child} [more] buttons
 */
export function wholeName(name, more) {
    const text = h('bdi', {class: 'name'}, name);
    const copy = button('copy', 'Copy', () => {
        /** @type {Selection} */ (getSelection()).selectAllChildren(text);
        // navigator.clipboard is missing in a page that comes over plain HTTP.
        if (document.execCommand('copy')) copy.textContent = 'Copied';
    });
    return h('div', {class: 'whole-name'}, text, h('div', {class: 'aside'}, copy, more));
}
