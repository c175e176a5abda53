// The bar at the top of every page, with the theme and the help.

import {h} from '../dom.js';
import {isDark} from '../graphs/palette.js';
import * as state from '../state.js';
import {button} from './controls.js';

const KEYS = [
    ['1 to 5', 'Switch between the tabs'],
    ['/', 'Search for functions; a|b finds either, and "a" only that name'],
    ['Arrows', 'In a graph: move from frame to frame. In the timeline: move the range'],
    ['Shift + arrows', 'In the timeline: move the end of the range'],
    ['Enter, Backspace', 'In a graph: zoom in, zoom out'],
    ['[ and ]', 'Select the previous or the next RUM event'],
    ['h', 'Select the next hang'],
    ['z', 'Zoom the timeline to the selection, or back out'],
    ['i', 'Hide or show idle time'],
    ['Escape', 'Clear the search, then the zoom, then the filters'],
    ['t', 'Switch between light and dark'],
    ['?', 'Show this help'],
];

const notices = document.getElementById('notices');

/** @type {HTMLDialogElement} */
export const help = h(
    'dialog',
    {'aria-label': 'Help'},
    h(
        'header',
        {},
        h('h2', {}, 'Keyboard'),
        button('close', 'Close', () => help.close()),
    ),
    h(
        'dl',
        {},
        KEYS.map(([keys, effect]) => [h('dt', {}, h('kbd', {}, keys)), h('dd', {}, effect)]),
    ),
    h(
        'details',
        {},
        h('summary', {}, 'Licences of the libraries in this page'),
        h('pre', {}, notices && notices.textContent),
    ),
);

export function toggleTheme() {
    state.set({theme: isDark() ? 'light' : 'dark'}, true);
}

/** @param {Child[]} content */
export function masthead(...content) {
    return h(
        'header',
        {id: 'masthead'},
        h('span', {class: 'brand'}, h('i'), 'rumprof'),
        content,
        h(
            'span',
            {class: 'tools'},
            button('theme', isDark() ? 'Light' : 'Dark', toggleTheme),
            button('help', 'Keys', () => help.showModal()),
        ),
    );
}
