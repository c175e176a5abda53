// Asks for the intake's key. The URL stays as it is meanwhile, so the wanted page follows.

import {h} from '../dom.js';
import {recall, remember} from './tab_storage.js';

/** @type {Promise<void> | null} All the requests that were refused wait for one answer. */
let asking = null;

/** @returns {string} */
export const currentKey = () => recall('key') || '';

/** A link may carry the key, which must not stay in the address bar or be copied from it. */
export function takeKeyFromUrl() {
    const key = new URLSearchParams(location.search).get('dd-api-key');
    if (key === null) return;
    // Encoding leaves no character that a header would refuse.
    remember('key', key.replace(/[^!-~]/gu, encodeURIComponent));
    history.replaceState(null, '', location.pathname + location.hash);
}

/** @param {boolean} wasWrong @param {() => void} done */
function showDialog(wasWrong, done) {
    const input = h('input', {
        type: 'password',
        'aria-label': 'Key',
        placeholder: 'Key',
        autocomplete: 'current-password',
        required: true,
        pattern: '\\s*[!-~]+\\s*',
        title: 'The key alone, in ASCII and without spaces',
    });
    /** @param {Event} event */
    function submit(event) {
        event.preventDefault();
        remember('key', input.value.trim());
        dialog.remove();
        done();
    }
    /** @type {HTMLDialogElement} */
    const dialog = h(
        'dialog',
        // There is nothing to go back to, so Escape must not close it.
        {id: 'key', class: 'stack', onclose: () => dialog.isConnected && dialog.showModal()},
        h('h2', {}, 'This intake needs its key'),
        h('p', {class: 'footnote'}, 'It is the one in RUMPROF_INTAKE_KEY, or in its --key-file.'),
        wasWrong && h('p', {class: 'notice error', role: 'alert'}, 'That key is wrong.'),
        h('form', {onsubmit: submit}, input, h('button', {}, 'Continue')),
    );
    document.body.append(dialog);
    dialog.showModal();
    document.body.dataset.ready = '';
}

/**
 * Resolves when there is another key to try.
 * @param {string} refused
 */
export async function replaceKey(refused) {
    if (!asking && refused === currentKey()) {
        remember('key', '');
        asking = new Promise(resolve =>
            showDialog(refused !== '', () => {
                asking = null;
                resolve();
            }),
        );
    }
    await asking;
}
