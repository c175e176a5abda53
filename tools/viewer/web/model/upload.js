// What an upload says of itself, in its event and its profile's comments.

import {STATE, WAIT} from './activities.js';

/** @type {Record<string, string>} */
const PLAIN_NAMES = {
    profiling_cohort: 'cohort',
    'rum.session_id': 'session',
    'rumprof.state': STATE,
    'rumprof.wait': WAIT,
    thread_name: 'thread name',
    'trace endpoint': 'view',
};

/**
 * The name that the page gives a tag or a label.
 * @param {string} key
 */
export function plainName(key) {
    return Object.prototype.hasOwnProperty.call(PLAIN_NAMES, key) ? PLAIN_NAMES[key] : key;
}

/** @param {PageUpload} upload @param {string} prefix */
export function commentsOf({profile}, prefix) {
    return (profile ? profile.comments : [])
        .filter(comment => comment.startsWith(prefix))
        .map(comment => comment.slice(prefix.length));
}

/**
 * A merged profile may have several values for a key. They are joined.
 * @param {PageUpload} upload
 */
export function tagsOf(upload) {
    const event = upload.event || {};
    const session = event['session.id'] || (event.session || {}).id;
    const tags = new Set([
        ...commentsOf(upload, '#tag='),
        ...(typeof event.tags_profiler === 'string' ? event.tags_profiler.split(',') : []),
        ...(typeof session === 'string' ? [`session:${session}`] : []),
    ]);
    /** @type {Map<string, string>} */
    const byKey = new Map();
    for (const tag of tags) {
        const colon = tag.indexOf(':'),
            key = plainName(tag.slice(0, colon));
        if (colon <= 0) continue;
        byKey.set(key, (byKey.has(key) ? `${byKey.get(key)}, ` : '') + tag.slice(colon + 1));
    }
    return byKey.set('profile', upload.name);
}

/**
 * Equal for the uploads of one process.
 * @param {Map<string, string>} tags
 */
export function processOf(tags) {
    return tags.get('runtime-id') || tags.get('session') || tags.get('profile') || '';
}

/**
 * In nanoseconds from the origin. NaN when neither the profile nor its event says.
 * @param {PageUpload} upload
 * @param {number} originSeconds
 * @returns {Span}
 */
export function spanOf({profile, event}, originSeconds) {
    const [start, end] = ['start', 'end'].map(key =>
        event && typeof event[key] === 'string'
            ? (Date.parse(event[key]) - originSeconds * 1e3) * 1e6
            : NaN,
    );
    // The event comes first, since dd-trace's profile gives its end as its start.
    if (start < end || !profile || profile.start === null) return {start, end};
    const own = (profile.originSeconds - originSeconds) * 1e9 + profile.start;
    return {start: own, end: own + Math.max(profile.duration, 0)};
}
