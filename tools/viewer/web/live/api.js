// The intake's API: see docs/reference/intake.md.

/** @param {string} route @param {Record<string, string> | string} query */
export const urlOf = (route, query) => `api/v1/${route}?${new URLSearchParams(query)}`;

/**
 * The answer's text. Throws the intake's own reason for a refusal.
 * @param {string} url
 */
export async function ask(url) {
    const answer = await fetch(url, {cache: 'no-cache'}).catch(() => {
        throw new Error('The intake does not answer. Is it still running?');
    });
    if (answer.ok) return answer.text();
    const refusal = await answer.json().catch(() => ({}));
    throw new Error(`The intake refused: ${refusal.error || `status ${answer.status}`}`);
}

const POLL_MS = 2000;

/**
 * Asks for the URLs again and again, and calls back when an answer changes. Returns how to stop.
 * @param {string[]} urls
 * @param {(answers: any[] | null, fault: string) => void} onChange
 */
export function watch(urls, onChange) {
    let last = '',
        timer = 0,
        stopped = false;
    async function poll() {
        let fault = '';
        const texts = await Promise.all(urls.map(ask)).catch(error => {
            fault = error.message;
            return null;
        });
        if (stopped) return;
        timer = window.setTimeout(poll, POLL_MS);
        const seen = texts ? texts.join() : fault;
        if (seen !== last) onChange(texts && texts.map(text => JSON.parse(text)), fault);
        last = seen;
    }
    poll();
    return () => {
        stopped = true;
        window.clearTimeout(timer);
    };
}
