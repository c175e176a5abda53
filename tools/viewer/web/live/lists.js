// The tables of the intake's sessions and uploads.

import {h} from '../dom.js';
import {amount, dateTime, whole} from '../format.js';
import {findLookalikes, shorten} from '../model/names.js';
import {card, figure, verdict} from '../parts/controls.js';
import * as state from '../state.js';
import {saveLink} from './save.js';

/** @typedef {[title: string, show: (row: any) => Child, kind?: string]} Column */
/** @typedef {(row: any) => Record<string, string>} Query picks a row's uploads */

const UNFOLDED_VALUES = 4;
const LONGEST_NAME = 80;
const UNBROKEN = /[^._:/+@-]{1,12}[._:/+@-]?|[^]/gu;

/** @type {Set<string>} The cells that the user has unfolded, which a redraw must not fold. */
const unfolded = new Set();

/**
 * @param {Record<string, string>} query
 * @param {Child} text
 * @param {Record<string, string>} [more]
 */
export function openLink(query, text, more) {
    const open = String(new URLSearchParams(query)) || 'all';
    const key = [open, ...Object.values(more || {})].join(' ');
    return h('a', {href: state.freshLink({open, ...more}), 'data-key': key}, text);
}

/**
 * A name wraps, and is not cut. A very long one is shortened, to what tells it from the others.
 * @param {string[]} texts
 */
function namer(texts) {
    const all = [...new Set(texts)].map(name => ({name, addition: '', lookalikes: []}));
    findLookalikes(all);
    const byName = new Map(all.map(named => [named.name, named]));
    return (/** @type {string} */ text) => {
        const pieces = shorten(byName.get(text) || all[0], LONGEST_NAME).match(UNBROKEN) || [];
        return h(
            'bdi',
            {class: 'name', title: text},
            pieces.map(piece => [piece, h('wbr')]),
        );
    };
}

/** @param {any} row */
const sessionKey = row => `${row.session_id}/${row.session_id ? '' : row.service}`;

/** @param {string} key @param {Child[]} lines */
function folded(key, lines) {
    if (lines.length <= UNFOLDED_VALUES) return lines;
    const details = h(
        'details',
        {open: unfolded.has(key), ontoggle: () => unfolded[details.open ? 'add' : 'delete'](key)},
        h('summary', {'data-key': key}, `${whole(lines.length)} values`),
        lines,
    );
    return details;
}

/**
 * An upload has one value of the tag, and a session has those of all its uploads.
 * @param {string} title
 * @param {any[]} rows
 * @returns {Column}
 */
function tagColumn(title, rows) {
    const tag = title.toLowerCase();
    /** @param {any} row @returns {string[]} */
    const valuesOf = row => row[`${tag}s`] || [row[tag]];
    const nameOf = namer(rows.flatMap(valuesOf));
    /** @param {any} row */
    function show(row) {
        const values = valuesOf(row).sort(new Intl.Collator('en', {numeric: true}).compare);
        return folded(
            `${tag} ${sessionKey(row)}`,
            values.map(value =>
                h('div', {}, value ? nameOf(value) : values.length > 1 && h('small', {}, 'none')),
            ),
        );
    }
    return [title, show, 'text'];
}

/** @param {number | null} time */
const timeOrDash = time =>
    time === null ? h('span', {title: 'Not recorded, or not in every upload'}, '–') : figure(time);

/** @param {any} row @param {Query} query */
function findings(row, query) {
    const errors = row.errors + row.series_errors,
        warnings = row.warnings + row.series_warnings;
    const badge = verdict(errors, warnings);
    return errors + warnings ? openLink(query(row), badge, {tab: 'findings'}) : badge;
}

/** @param {any[]} rows @param {Query} query @returns {Column[]} */
const sharedColumns = (rows, query) => [
    ...['Service', 'Env', 'Version', 'Cohort'].map(title => tagColumn(title, rows)),
    [
        'Start',
        row =>
            row.start_ns > 0 &&
            dateTime(row.start_ns)
                .split(' ')
                .map(part => [h('span', {class: 'number'}, part), ' ']),
        'start',
    ],
    ['Length', row => amount(row.end_ns - row.start_ns), 'number'],
    ['Wall time', row => timeOrDash(row.wall_ns), 'number'],
    ['CPU time', row => timeOrDash(row.cpu_ns), 'number'],
    ['Findings', row => findings(row, query), 'verdict'],
];

/** @param {string} id @param {Column[]} columns @param {any[]} rows */
function table(id, columns, rows) {
    const head = columns.map(([title, , kind]) => h('th', {class: kind}, title));
    const body = rows.map(row =>
        h(
            'tr',
            {
                'data-row': `${id} ${row.id || sessionKey(row)}`,
                'data-newest': row.id || row.last_upload_id,
            },
            columns.map(([, show, kind]) => h('td', {class: kind}, show(row))),
        ),
    );
    return h(
        'div',
        {class: 'sideways'},
        h(
            'table',
            {class: 'plain list', id},
            h('thead', {}, h('tr', {}, head)),
            h('tbody', {}, body),
        ),
    );
}

/** @param {any[]} sessions @param {Record<string, string>} filter @param {Child} more */
export function sessionList(sessions, filter, more) {
    /** @type {Query} */
    const query = row => ({
        ...filter,
        session: row.session_id,
        ...(row.session_id ? {} : {service: row.service}),
    });
    const nameOf = namer(sessions.map(row => row.session_id));
    /** @param {any} row */
    const link = row =>
        openLink(query(row), row.session_id ? nameOf(row.session_id) : 'no session');
    /** @type {Column[]} */
    const columns = [
        ['Session', link, 'text'],
        ...sharedColumns(sessions, query),
        ['Uploads', row => whole(row.uploads), 'number'],
    ];
    return card('Sessions', null, table('sessions', columns, sessions), more);
}

/** @param {any[]} uploads @param {Child} more */
export function uploadList(uploads, more) {
    /** @type {Query} */
    const query = row => ({upload: String(row.id)});
    /** @param {number} id @param {string} file @param {string} text */
    const download = (id, file, text) =>
        saveLink(text, `${id}-${file}`, `api/v1/uploads/${id}/${file}`);
    /** @type {Column[]} */
    const columns = [
        [
            'Upload',
            row => [openLink(query(row), `upload ${row.id}`), ' ', h('small', {}, row.protocol)],
            'id',
        ],
        ...sharedColumns(uploads, query),
        [
            'Save',
            row => [
                download(row.id, 'profile.pprof', 'pprof'),
                ' ',
                download(row.id, 'request.http', 'request'),
            ],
            'number saves',
        ],
    ];
    return card('Uploads', null, table('uploads', columns, uploads), more);
}
