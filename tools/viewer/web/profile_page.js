// The page of some profiles: the totals, the timeline, the explanation and the tabs.

import {fill, h} from './dom.js';
import {count} from './format.js';
import {isDark} from './graphs/palette.js';
import {memo} from './memo.js';
import {sceneOf} from './model/scene.js';
import {functionOf} from './model/tree.js';
import {comparePanel} from './panels/compare.js';
import {findingsPanel, verdictOn} from './panels/findings.js';
import {byCpuShare, sideBySide} from './panels/flames.js';
import {showFunction} from './panels/function_card.js';
import {functionsPanel} from './panels/functions.js';
import {button} from './parts/controls.js';
import {explanation} from './parts/explanation.js';
import {wholeName} from './parts/function_name.js';
import {masthead} from './parts/masthead.js';
import {summary} from './parts/summary.js';
import {timeline} from './parts/timeline.js';
import * as state from './state.js';

export const TABS = [
    {key: 'flames', title: 'Wall and CPU', draw: sideBySide, hasGraphs: true},
    {key: 'share', title: 'CPU share', draw: byCpuShare, hasGraphs: true},
    {key: 'functions', title: 'Functions', draw: functionsPanel},
    {key: 'compare', title: 'Compare', draw: comparePanel, hasGraphs: true},
    {key: 'findings', title: 'Findings', draw: findingsPanel},
];

/** The state that the last key left, until the user leaves the box or presses Enter. */
let typed = '';

/** One search is one step for Back, however many keys it takes. */
function followSearch() {
    const isSame = typed === state.fingerprintWithout() && search.value !== '';
    state.set({search: search.value}, isSame);
    typed = search.value && state.fingerprintWithout();
}

// It stays in place while all around it is redrawn, or typing would be disturbed.
/** @type {HTMLInputElement} */
export const search = h('input', {
    type: 'search',
    id: 'search',
    placeholder: 'Search functions  /',
    'aria-label': 'Search functions',
    oninput: followSearch,
    onchange: () => (typed = ''),
});
const TIMELINE_STATE = ['window', 'lanes', 'fold', 'find'];

/**
 * A part of the page that is redrawn only when its keys change.
 * @param {HTMLElement} element
 */
function part(element) {
    const last = memo();
    /** @param {unknown[]} keys @param {() => Child} draw */
    const update = (keys, draw) => last(keys, () => fill(element, draw()));
    return {element, update};
}

const top = h('div'),
    tabs = part(h('nav')),
    panel = part(h('div', {id: 'panel', class: 'stack'}));
const overview = [0, 0, 0].map(() => part(h('div', {class: 'stack'})));
const frame = [
    top,
    h(
        'main',
        {class: 'stack'},
        overview.map(({element}) => element),
        h('div', {id: 'tabs'}, tabs.element, search),
        panel.element,
    ),
];

/** @param {Dataset} dataset */
function heading({facets, data: {uploads}}) {
    const valuesOf = (/** @type {string} */ key) => [...(facets.get(key) || [])];
    const title = valuesOf('service').slice(0, 3).join(', ') || (uploads[0] || {name: ''}).name;
    document.title = `${title} · rumprof`;
    return [
        h('h1', {}, title),
        ['env', 'version', 'cohort', 'session'].map(key => {
            const values = valuesOf(key);
            return (
                values.length > 0 &&
                h(
                    'span',
                    {class: 'tag'},
                    values.length > 1 ? count(values.length, key) : `${key} ${values[0]}`,
                )
            );
        }),
        h('span', {class: 'tag'}, count(uploads.length, 'profile')),
    ];
}

/** @param {Scene} scene */
function zoomedFunction({dataset, zoom}) {
    const {name} = functionOf(dataset, zoom);
    const buttons = [
        button('details', 'Lines and callers', () => showFunction(name)),
        button('unzoom', 'Zoom out', () => state.set({zoom: ''})),
    ];
    return zoom > 0 && h('div', {id: 'zoomed'}, wholeName(name, buttons));
}

/** @param {Element} root @param {PageData} data @param {Child} [links] for the masthead */
export function showProfiles(root, data, links) {
    const scene = sceneOf(data),
        tab = TABS.find(({key}) => key === state.get('tab')) || TABS[0];
    if (root.firstChild !== top) fill(root, frame);
    if (search.value !== state.get('search')) search.value = state.get('search');
    fill(top, masthead(heading(scene.dataset), links));
    const looks = [scene.weights, isDark(), window.innerWidth];
    const [totals, lanes, why] = overview;
    totals.update([scene.weights], () => summary(scene));
    lanes.update([...looks, state.fingerprint(...TIMELINE_STATE)], () => timeline(scene));
    why.update([scene.weights], () => explanation(scene));
    tabs.update([data, tab], () =>
        TABS.map(({key, title}) =>
            button(
                `tab:${key}`,
                [title, key === 'findings' && verdictOn(data.findings.flat())],
                () => state.set({tab: key}),
                {class: 'tab', 'aria-current': key === tab.key && 'page'},
            ),
        ),
    );
    panel.update([...looks, state.fingerprintWithout(...TIMELINE_STATE)], () =>
        scene.dataset.samples.count
            ? [tab.hasGraphs && zoomedFunction(scene), tab.draw(scene)]
            : [h('p', {class: 'notice'}, 'There are no samples to show.'), findingsPanel(scene)],
    );
    return scene;
}
