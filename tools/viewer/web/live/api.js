// The intake's API: see docs/reference/intake.md.

import {showOutage} from './alerts.js';
import {currentKey, replaceKey} from './key.js';

export const POLL_MS = 2000;
const PATIENCE_MS = 8000;
const NO_ANSWER = 'The intake does not answer.';

/** @param {string} route @param {Record<string, string> | string} query */
export const urlOf = (route, query) => `api/v1/${route}?${new URLSearchParams(query)}`;

export class Refusal extends Error {
    /** @param {string} message @param {number} status 0 when there was no answer */
    constructor(message, status) {
        super(message);
        this.status = status;
    }
}

/** @param {Response} answer */
async function refusalOf(answer) {
    const type = answer.headers.get('Content-Type') || '';
    const cause = type.startsWith('application/json')
        ? (await answer.json()).error
        : type.startsWith('text/plain') && (await answer.text()).trim();
    return new Refusal(`The intake refused: ${cause || `status ${answer.status}`}.`, answer.status);
}

/**
 * Asks the user for the key if the intake wants it. Throws only a Refusal.
 * @template T
 * @param {string} url
 * @param {(answer: Response) => Promise<T>} read
 * @param {{body?: string, onSlow?: () => void}} [options] a body is posted
 * @returns {Promise<T>}
 */
export async function ask(url, read, options = {}) {
    const {body, onSlow = () => {}} = options;
    for (;;) {
        const key = currentKey(),
            timer = window.setTimeout(onSlow, PATIENCE_MS);
        try {
            // The document's own URL may hold a password, which fetch refuses.
            const answer = await fetch(new URL(url, location.origin + location.pathname).href, {
                method: body ? 'POST' : 'GET',
                body,
                cache: 'no-cache',
                headers: {
                    'X-Requested-With': 'fetch',
                    ...(key && {Authorization: `Bearer ${key}`}),
                },
            });
            if (answer.ok) return await read(answer);
            if (answer.status !== 401) throw await refusalOf(answer);
        } catch (error) {
            throw error instanceof Refusal ? error : new Refusal(NO_ANSWER, 0);
        } finally {
            window.clearTimeout(timer);
        }
        showOutage('');
        await replaceKey(key);
    }
}

/**
 * Asks for the URLs again and again, and calls back when an answer changes. An outage is shown for
 * as long as it lasts, and changes no answer. Returns how to stop.
 * @param {string[]} urls
 * @param {(answers: any[] | null, fault: string) => void} onChange
 */
export function watch(urls, onChange, delayMs = 0) {
    let last = '',
        timer = window.setTimeout(poll, delayMs),
        stopped = false;
    const onSlow = () => stopped || showOutage(NO_ANSWER);
    async function poll() {
        /** @type {string[] | Refusal} */
        const found = await Promise.all(
            urls.map(url => ask(url, answer => answer.text(), {onSlow})),
        ).catch(refusal => refusal);
        if (stopped) return;
        timer = window.setTimeout(poll, POLL_MS);
        const [texts, fault] = Array.isArray(found) ? [found, ''] : [null, found.message];
        const isOutage = found instanceof Refusal && (!found.status || found.status >= 500);
        showOutage(isOutage ? fault : '');
        const seen = texts ? texts.join() : fault;
        if (isOutage || seen === last) return;
        last = seen;
        onChange(texts && texts.map(text => JSON.parse(text)), fault);
    }
    return () => {
        stopped = true;
        window.clearTimeout(timer);
    };
}
