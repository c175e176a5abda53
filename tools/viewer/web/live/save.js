// Downloads. A plain link could not send the key, and would hide why the intake refused.

import {h} from '../dom.js';
import {button} from '../parts/controls.js';
import {clearOutcome, showFailure, showProgress} from './alerts.js';
import {ask, urlOf} from './api.js';

const TYPES_DIFFER = 409;
const BLOB_LIFETIME_MS = 60000;

/**
 * @param {string} file
 * @param {string} url
 * @param {string} [body]
 * @param {(status: number) => Child} [remediesFor]
 */
async function save(file, url, body, remediesFor = () => null) {
    showProgress(`Preparing ${file}…`);
    try {
        const href = URL.createObjectURL(await ask(url, answer => answer.blob(), {body}));
        h('a', {href, download: file}).click();
        window.setTimeout(() => URL.revokeObjectURL(href), BLOB_LIFETIME_MS);
        clearOutcome();
    } catch (error) {
        const {message, status} = /** @type {import('./api.js').Refusal} */ (error);
        showFailure(`Nothing was saved. ${message}`, remediesFor(status));
    }
}

/** @param {string} text @param {string} file @param {string} url */
export function saveLink(text, file, url) {
    /** @param {Event} event */
    function onclick(event) {
        event.preventDefault();
        save(file, url);
    }
    return h('a', {href: url, download: file, 'data-key': file, onclick}, text);
}

/**
 * Where one file cannot hold both kinds of time as the page shows them, it offers each alone.
 * @param {(only?: Kind) => {filter: Record<string, string>, selection?: string}} describe
 */
export function mergeButton(describe) {
    /** @param {Kind} [only] */
    function merge(only) {
        const {filter, selection} = describe(only);
        const query = only ? {...filter, type: `${only}-time`} : filter;
        save(
            'merged.pprof',
            urlOf('page.pprof', query),
            selection,
            status =>
                status === TYPES_DIFFER &&
                !query.type && [
                    button('save:wall', 'Save only wall time', () => merge('wall')),
                    button('save:cpu', 'Save only CPU time', () => merge('cpu')),
                ],
        );
    }
    return button('save', 'Save as one pprof', () => merge());
}
