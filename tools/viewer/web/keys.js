// The keys that work anywhere on the page. parts/masthead.js lists them for the user.

import {NO_FILTER, selectedEvent} from './model/scene.js';
import {selectEvent} from './parts/event_rows.js';
import {help, toggleTheme} from './parts/masthead.js';
import {toggleTimeZoom} from './parts/timeline.js';
import {search, TABS} from './profile_page.js';
import * as state from './state.js';

/** @param {Dataset} dataset @param {RumEvent[]} events @param {number} step */
function stepThrough(dataset, events, step) {
    const at = events.indexOf(/** @type {RumEvent} */ (selectedEvent(dataset)));
    if (events.length)
        selectEvent(events[(Math.max(at, -step, -1) + step + events.length) % events.length]);
}

function clearOne() {
    const name = ['search', 'zoom'].find(state.get);
    state.set(name ? {[name]: ''} : {...NO_FILTER, window: ''});
}

/** @param {Scene} scene @returns {Record<string, () => void>} */
function profileKeys(scene) {
    const {dataset} = scene,
        {events} = dataset;
    return {
        ...Object.fromEntries(TABS.map(({key}, i) => [i + 1, () => state.set({tab: key})])),
        '/': () => search.focus(),
        '[': () => stepThrough(dataset, events, -1),
        ']': () => stepThrough(dataset, events, 1),
        h: () =>
            stepThrough(
                dataset,
                events.filter(event => event.kind === 'hang'),
                1,
            ),
        z: () => toggleTimeZoom(scene),
        i: () => state.set({idle: state.get('idle') ? '' : 'hide'}),
        Escape: clearOne,
    };
}

/** @param {KeyboardEvent} event @param {Scene | null} scene */
export function handleKey(event, scene) {
    const target = /** @type {HTMLElement} */ (event.target);
    if (help.open || event.ctrlKey || event.metaKey || event.altKey) return;
    if (target === search && event.key === 'Escape') search.blur();
    else if (target.matches('input:not([type=checkbox])')) return;
    /** @type {Record<string, () => void>} */
    const actions = {t: toggleTheme, '?': () => help.showModal(), ...(scene && profileKeys(scene))};
    if (!actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
}
