// Messages that stay in sight on any of the intake's pages, wherever it is scrolled to.

import {h} from '../dom.js';
import {button} from '../parts/controls.js';

const outage = h('div', {id: 'outage', role: 'alert'}),
    outcome = h('div', {id: 'outcome', role: 'alert'});

export const alerts = h('div', {id: 'alerts', class: 'stack'}, outage, outcome);

/** @param {string} cause empty when the intake is back */
export function showOutage(cause) {
    const text = cause && `${cause} This page keeps trying, and may be out of date.`;
    if (text === outage.textContent) return;
    outage.replaceChildren(...(text ? [h('p', {class: 'notice error'}, text)] : []));
}

export const clearOutcome = () => outcome.replaceChildren();

/** @param {string} text */
export const showProgress = text => outcome.replaceChildren(h('p', {class: 'notice'}, text));

/** @param {string} text @param {Child} [remedies] buttons */
export function showFailure(text, remedies) {
    outcome.replaceChildren(
        h(
            'p',
            {class: 'notice error'},
            h('span', {}, text),
            remedies,
            button('dismiss', 'Close', clearOutcome),
        ),
    );
}
