// The RUM views, operations and hangs of the uploads.

import {commentsOf, processOf, tagsOf} from './upload.js';

/** @type {Map<unknown, RumEvent['kind']>} */
const KINDS = new Map([
    ['view', 'view'],
    ['vital', 'operation'],
    ['error', 'hang'],
    ['long_task', 'long task'],
]);
const SEAM_NS = 1e6;

/** @param {string} text */
function parseOrNull(text) {
    try {
        return JSON.parse(text);
    } catch (error) {
        return null;
    }
}

/** @param {unknown} value @returns {any[]} */
const objectsIn = value => (Array.isArray(value) ? value.filter(item => item) : []);

/**
 * Each in the form of rum-mobile-events.json.
 * @param {PageUpload} upload
 */
function recordsOf(upload) {
    const views = objectsIn(commentsOf(upload, '#view=').map(parseOrNull));
    const sentViews = objectsIn(((upload.event || {}).internal || {}).views).map(view => ({
        id: view.viewId,
        name: view.viewName,
        start_ns: Number((view.startClocks || {}).timeStamp) * 1e6,
        duration_ns: Number(view.duration) * 1e6,
    }));
    return [
        ...(views.length ? views : sentViews).map(view => ({...view, type: 'view'})),
        ...objectsIn(upload.rumEvents),
        ...objectsIn(commentsOf(upload, '#rum_event=').map(parseOrNull)),
    ];
}

/**
 * In order of their start. What several windows report of one event is joined.
 * @param {PageUpload[]} uploads
 * @param {number} originSeconds
 * @param {Span} span
 */
export function eventsOf(uploads, originSeconds, span) {
    /** @type {(RumEvent & {isOpen: boolean})[]} */
    const pieces = [];
    for (const upload of uploads) {
        const isMerged = commentsOf(upload, '#process=').length > 1;
        const process = isMerged ? '' : processOf(tagsOf(upload));
        for (const record of recordsOf(upload)) {
            const kind = KINDS.get(record.type);
            if (!kind || !Number.isFinite(record.start_ns)) continue;
            const start = record.start_ns - originSeconds * 1e9;
            const isOpen = !(Number.isFinite(record.duration_ns) && record.duration_ns >= 0);
            pieces.push({
                kind,
                process,
                start,
                isOpen,
                end: isOpen ? span.end : start + record.duration_ns,
                id: typeof record.id === 'string' ? record.id : '',
                key: `${kind}:${typeof record.id === 'string' ? record.id : record.start_ns}`,
                name: typeof record.name === 'string' && record.name ? record.name : kind,
            });
        }
    }
    pieces.sort((a, b) => a.start - b.start || Number(a.isOpen) - Number(b.isOpen));
    /** @type {RumEvent[]} */
    const events = [];
    /** @type {Map<string, RumEvent>} */
    const latest = new Map();
    for (const piece of pieces) {
        const known = latest.get(piece.key);
        if (known && known.process === piece.process && piece.start <= known.end + SEAM_NS) {
            if (!piece.isOpen) known.end = Math.max(known.end, piece.end);
            continue;
        }
        const event = {...piece, key: known ? `${piece.key}:${events.length}` : piece.key};
        latest.set(piece.key, event);
        events.push(event);
    }
    return events.filter(event => event.end > span.start && event.start < span.end);
}
