// Whether the data can be trusted: the validator's findings, and the profiles' own notes.

import {groups, sum} from 'd3-array';
import {h} from '../dom.js';
import {amount, count, percent, ratio, whole} from '../format.js';
import {commentsOf, tagsOf} from '../model/upload.js';
import {card, figure, verdict} from '../parts/controls.js';
import {missingTime} from './missing.js';

const SEVERITIES = ['error', 'warning'],
    MAX_SHOWN = 20;

/** @param {Finding[]} findings */
export function verdictOn(findings) {
    const [errors, warnings] = SEVERITIES.map(
        kind => findings.filter(f => f.severity === kind).length,
    );
    return verdict(errors, warnings);
}

/**
 * Advice has its commands in backticks.
 * @param {string} text
 */
const withCode = text => text.split('`').map((part, i) => (i % 2 ? h('code', {}, part) : part));

/** @param {[string, unknown]} entry */
function figureText([name, value]) {
    const isDuration = typeof value === 'number' && /_ns$/.test(name) && !/epoch/.test(name);
    return isDuration ? `${name.slice(0, -3)} ${amount(Number(value))}` : `${name} ${value}`;
}

/** @param {unknown[]} all @param {string} noun */
function rest(all, noun) {
    return (
        all.length > MAX_SHOWN &&
        h('p', {class: 'footnote'}, `and ${count(all.length - MAX_SHOWN, `more ${noun}`)}`)
    );
}

/** @param {PageData} data */
function findingList({uploads, findings}) {
    const rank = (/** @type {Finding} */ f) => [...SEVERITIES, f.severity].indexOf(f.severity);
    const all = findings
        .flatMap((list, i) => list.map(f => ({...f, upload: uploads[i].name})))
        .sort((a, b) => rank(a) - rank(b));
    return card(
        ['Findings', h('small', {}, 'on whole profiles, whatever is selected')],
        verdictOn(all),
        !all.length &&
            h(
                'p',
                {class: 'prose'},
                `The validator found nothing wrong in ${count(uploads.length, 'profile')}.`,
            ),
        groups(all, f => `${f.severity} ${f.id}`).map(([, same]) =>
            h(
                'article',
                {class: 'finding'},
                h(
                    'h3',
                    {},
                    h('span', {class: `badge ${same[0].severity}`}, same[0].severity),
                    same[0].id,
                ),
                same
                    .slice(0, MAX_SHOWN)
                    .map(({upload, message, figures, count: times}) =>
                        h(
                            'p',
                            {},
                            message,
                            times > 1 && ` (${count(times, 'time')} in all)`,
                            h(
                                'small',
                                {},
                                [upload, ...Object.entries(figures || {}).map(figureText)].join(
                                    ' · ',
                                ),
                            ),
                        ),
                    ),
                rest(same, 'such finding'),
                h('p', {class: 'advice'}, withCode(same[0].advice)),
            ),
        ),
    );
}

/** @param {PageProfile} profile */
function cpuOf({samples, types, cpuType}) {
    let total = 0;
    for (let at = 3 + cpuType; at < samples.length; at += 3 + types.length) total += samples[at];
    return total;
}

/**
 * The first part of a split profile has the totals of all its parts.
 * @param {PageUpload[]} uploads
 */
function lacksParts(uploads) {
    const parts = uploads
        .flatMap(upload => commentsOf(upload, '#part='))
        .map(text => text.split(/[+/]/).map(Number));
    return sum(parts, ([first, held, all]) => (first ? 0 : all) - held) !== 0;
}

/**
 * The samples' CPU time against the kernel's count, which rumprof records.
 * @param {PageData} data
 */
function accounts({uploads}) {
    const profiles = uploads
        .filter(upload => commentsOf(upload, '#process=').length)
        .flatMap(({profile}) => (profile && profile.cpuType >= 0 ? [profile] : []));
    const kernel =
        sum(profiles, p => p.totals.process_cpu_ns) + sum(profiles, p => p.totals.outside_cpu_ns);
    const sampled = sum(profiles, cpuOf);
    const own = sum(profiles, p => p.totals.profiler_cpu_ns);
    const observer = sum(profiles, p => p.totals.observer_cpu_ns);
    /** @param {number} part */
    const share = part => percent(ratio(Math.abs(part), Math.max(kernel, sampled + own)));
    /** @type {[string, number, string?][]} */
    const rows = [
        ['Counted by the kernel', kernel],
        ['In the samples', sampled],
        ["The profiler's own", own, share(own)],
        ['Difference', kernel - sampled - own, share(kernel - sampled - own)],
    ];
    if (observer > 0) rows.push(["The profiler's observer, in a process of its own", observer]);
    return (
        kernel > 0 &&
        !lacksParts(uploads) &&
        card(
            'Does the CPU time add up?',
            null,
            h(
                'table',
                {class: 'plain', id: 'accounts'},
                rows.map(([title, value, part]) =>
                    h(
                        'tr',
                        {},
                        h('td', {}, title),
                        h('td', {class: 'number'}, figure(value)),
                        h('td', {class: 'number'}, part),
                    ),
                ),
            ),
        )
    );
}

/** @param {PageUpload[]} uploads */
function notes(uploads) {
    const losses = uploads
        .flatMap(({profile}) => Object.entries(profile ? profile.totals : {}))
        .filter(([name, value]) => name.startsWith('loss.') && value);
    const texts = [
        ...groups(losses, ([name]) => name).map(
            ([name, all]) => `${name}: ${whole(sum(all, ([, value]) => value))}`,
        ),
        ...new Set(
            uploads.flatMap(upload =>
                ['note=', '#gap_reason=', '#stop_reason='].flatMap(prefix =>
                    commentsOf(upload, prefix),
                ),
            ),
        ),
    ];
    return (
        texts.length > 0 &&
        card(
            "The profiler's notes",
            null,
            h(
                'ul',
                {class: 'prose'},
                texts.slice(0, MAX_SHOWN).map(text => h('li', {}, text)),
            ),
            rest(texts, 'note'),
        )
    );
}

/** @param {PageData} data */
function profileList({uploads, findings}) {
    return card(
        'Profiles',
        null,
        uploads.slice(0, MAX_SHOWN).map((upload, i) => {
            const types = upload.profile
                ? upload.profile.types.map(t => `${t.name}/${t.unit}`)
                : [];
            const tags = [...tagsOf(upload)].filter(([key]) => key !== 'profile');
            return h(
                'details',
                {class: 'profile', open: uploads.length === 1},
                h('summary', {}, h('bdi', {}, upload.name), verdictOn(findings[i])),
                h(
                    'dl',
                    {},
                    [['sample types', types.join(', ')], ...tags].map(([key, value]) => [
                        h('dt', {}, key),
                        h('dd', {}, value),
                    ]),
                ),
            );
        }),
        rest(uploads, 'profile'),
    );
}

/** @param {Scene} scene */
export function findingsPanel({dataset}) {
    const {data} = dataset;
    return h(
        'div',
        {class: 'pair wide-left'},
        h(
            'div',
            {class: 'stack'},
            findingList(data),
            dataset.measure === 'time' &&
                dataset.hasWall &&
                !dataset.hasCpu &&
                missingTime(dataset),
            notes(data.uploads),
        ),
        h('div', {class: 'stack'}, accounts(data), profileList(data)),
    );
}
