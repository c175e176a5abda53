// The RUM views, operations and hangs of the uploads.

import {group} from 'd3-array';
import {commentsOf, processOf, spanOf, tagsOf} from './upload.js';

/** @type {Map<unknown, RumEvent['kind']>} */
const KINDS = new Map([
    ['view', 'view'],
    ['vital', 'operation'],
    ['error', 'hang'],
    ['long_task', 'long task'],
]);
const SEAM_NS = 1e6,
    SAME_EVENT_NS = 1e3;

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
 * Finds what tools/why knows of an event: its thread, its process, and its end if it has none.
 * @param {PageWhy} why
 * @param {number} originSeconds
 * @returns {(id: string, start: number) => PageWhy['events'][number] | undefined}
 */
function analysisOf(why, originSeconds) {
    const shift = (why.originSeconds - originSeconds) * 1e9;
    const byId = group(
        why.events.map(event => ({...event, start: event.start + shift, end: event.end + shift})),
        event => event.id,
    );
    return (id, start) =>
        (byId.get(id) || []).find(event => Math.abs(event.start - start) < SAME_EVENT_NS);
}

/**
 * In order of their start. What several windows report of one event is joined.
 * @param {PageUpload[]} uploads
 * @param {PageWhy} why
 * @param {number} originSeconds
 * @param {Span} span
 */
export function eventsOf(uploads, why, originSeconds, span) {
    const analysed = analysisOf(why, originSeconds);
    /** @type {RumEvent[]} */
    const pieces = [];
    for (const upload of uploads) {
        const isMerged = commentsOf(upload, '#process=').length > 1;
        const process = isMerged ? '' : processOf(tagsOf(upload));
        const lastEnd = spanOf(upload, originSeconds).end || span.end;
        for (const record of recordsOf(upload)) {
            const kind = KINDS.get(record.type);
            if (!kind || !Number.isFinite(record.start_ns)) continue;
            const id = typeof record.id === 'string' ? record.id : '',
                start = record.start_ns - originSeconds * 1e9;
            const isOpen = !(Number.isFinite(record.duration_ns) && record.duration_ns >= 0);
            const known = (kind !== 'view' && analysed(id, start)) || {
                start,
                end: isOpen ? Math.max(lastEnd, start) : start + record.duration_ns,
                thread: 0,
                heading: '',
                processId: '',
            };
            pieces.push({
                ...known,
                id,
                kind,
                process,
                isOpen,
                processId: isMerged ? known.processId : '',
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
            if (known.isOpen || !piece.isOpen) known.end = Math.max(known.end, piece.end);
            continue;
        }
        const event = {...piece, key: known ? `${piece.key}:${events.length}` : piece.key};
        latest.set(piece.key, event);
        events.push(event);
    }
    return events.filter(event => event.end > span.start && event.start < span.end);
}
