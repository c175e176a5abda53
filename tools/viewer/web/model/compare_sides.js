// The two sides of a comparison: which are the usual ones, and which uploads each holds.

import {group as groupBy, min} from 'd3-array';
import {memo} from '../memo.js';
import {condition, partsOf, testOf} from './scene.js';
import {commentsOf, processOf, spanOf} from './upload.js';

export const RANGES = [
    ['outside', 'outside the selected time'],
    ['inside', 'the selected time'],
];
/** Not a commit's hash, which has no order. */
const NUMBERED = /^v?(\d{1,5}|\d+(?:\.\d+)+)(?:-([^+]*))?(?:\+.*)?$/;
const naturally = new Intl.Collator('en', {numeric: true}).compare;
const lastMembers = memo();

/** @param {Dataset} dataset @returns {Member[]} */
export function membersOf(dataset) {
    return lastMembers([dataset], () => {
        const {groups, samples, data, originSeconds} = dataset;
        const byName = new Map(data.uploads.map(upload => [upload.name, upload]));
        let end = 0;
        return [...groupBy(groups, group => group.tags)].map(([tags, own]) => {
            const upload = /** @type {PageUpload} */ (byName.get(tags.get('profile') || ''));
            const first = end;
            while (end < samples.count && groups[samples.group[end]].tags === tags) end++;
            const run =
                commentsOf(upload, '#tag=runtime-id:')[0] || `upload ${first} ${upload.name}`;
            const span = spanOf(upload, originSeconds);
            return {upload, groups: own, process: processOf(tags), run, span, first, end};
        });
    });
}

/**
 * A release comes after its pre-releases.
 * @param {string} left
 * @param {string} right
 */
function compareVersions(left, right) {
    const [a, b] = [left, right].map(version => NUMBERED.exec(version) || []);
    return naturally(a[1], b[1]) || (a[2] && b[2] ? naturally(a[2], b[2]) : +!a[2] - +!b[2]);
}

/**
 * The oldest first: versions by their numbers, and all else by when it was first seen.
 * @param {Dataset} dataset
 * @param {string} key
 */
function inOrder(dataset, key) {
    const values = [...(dataset.facets.get(key) || [])];
    if (key === 'cohort' && values.includes('control') && values.includes('cpu'))
        return ['control', 'cpu'];
    const members = groupBy(membersOf(dataset), ({groups}) => groups[0].tags.get(key));
    const startOf = (/** @type {string} */ value) =>
        min(members.get(value) || [], ({span}) => span.start) || 0;
    const isNumbered = key === 'version' && values.every(value => NUMBERED.test(value));
    return values.sort(
        (a, b) =>
            (isNumbered && compareVersions(a, b)) || startOf(a) - startOf(b) || naturally(a, b),
    );
}

/**
 * Two versions or cohorts if there are such, else a selected time and the rest.
 * @param {Scene} scene
 * @param {string[]} keys those that tell samples apart, the usual ones first
 * @param {string} asked
 */
export function usualPair({dataset, filter}, keys, asked) {
    const key = keys.includes(asked) ? asked : keys[0];
    if (filter.range && !['version', 'cohort'].includes(key)) return RANGES.map(([value]) => value);
    return key
        ? inOrder(dataset, key)
              .slice(-2)
              .map(value => condition(key, value))
        : [];
}

/**
 * Whether a condition picks samples within uploads, and not whole ones.
 * @param {Dataset} dataset
 * @param {string} text
 */
export function isOfLabel({groups}, text) {
    const [key] = partsOf(text);
    return groups.some(({labels}) => labels.has(key));
}

/**
 * An upload in which a label never occurs still belongs, since its time counts in the divisor.
 * @param {Scene} scene
 * @param {string} choice
 * @param {string[]} conditions the selection's
 * @returns {Side}
 */
export function sideOf({dataset, filter}, choice, conditions) {
    const isRange = RANGES.some(([value]) => value === choice);
    const test = isRange ? () => true : testOf(choice);
    const all = isRange ? conditions : [choice, ...conditions],
        ofTags = all.filter(text => !isOfLabel(dataset, text)).map(testOf);
    const keeps = (/** @type {Group} */ group) => filter.keeps(group) && test(group);
    const members = membersOf(dataset).filter(({groups}) => ofTags.every(each => each(groups[0])));
    const processes = new Set(members.filter(m => m.groups.some(keeps)).map(m => m.process));
    return {
        choice,
        filter: {...filter, outside: choice === 'outside', keeps},
        members:
            ofTags.length < all.length ? members : members.filter(m => processes.has(m.process)),
    };
}
