// What each side of a comparison is divided by, as in tools/diff/inputs.c and basis.c.

import {greatest, group as groupBy, sum} from 'd3-array';
import {
    addTrial,
    changeFrom,
    emptyExposure,
    LEAST_TRIALS,
    RISK_OF_WHOLE,
} from './compare_chance.js';
import {isOfLabel} from './compare_sides.js';
import {commentsOf} from './upload.js';

const LEAST_COVER = 0.9;

/** @param {Span} a @param {Span} b */
const overlapOf = (a, b) => Math.max(Math.min(a.end, b.end) - Math.max(a.start, b.start), 0) || 0;

/** @param {Member} member @param {Filter} filter */
function secondsOf({span}, {range, outside}) {
    const all = overlapOf(span, span),
        within = range ? overlapOf(span, range) : all;
    return (outside ? all - within : within) / 1e9;
}

/**
 * The parts of a split window share its length, and an upload that was repeated counts once.
 * @param {Dataset} dataset
 * @param {Side} side
 * @param {Kind} kind
 * @returns {Population}
 */
export function populationOf({samples}, {members, filter}, kind) {
    const having = members.filter(({groups}) => groups[0][kind === 'cpu' ? 'hasCpu' : 'hasWall']);
    const windows = groupBy(having, ({run, span}) => `${run} ${span.start}`);
    /** @type {Map<Member, number>} */
    const seconds = new Map();
    for (const parts of windows.values()) {
        const contents = groupBy(parts, ({first, end}) =>
            parts.length > 1 ? `${end - first} ${sum(samples[kind].subarray(first, end))}` : '',
        );
        for (const [part] of contents.values())
            seconds.set(part, part === parts[0] ? secondsOf(part, filter) : 0);
    }
    const used = [...seconds.keys()];
    return {
        used,
        seconds,
        lackingCount: members.length - having.length,
        copyCount: having.length - used.length,
        runCount: new Set(used.map(({run}) => run)).size,
    };
}

/**
 * The operations that ended, and that these uploads hold.
 * @param {Dataset} dataset
 * @param {Population} population
 */
function operationsOf({events}, {used, seconds}) {
    const byProcess = groupBy(used, ({process}) => process);
    return events
        .filter(event => event.kind === 'operation' && !event.isOpen)
        .map(event => {
            const own = event.process ? byProcess.get(event.process) || [] : used;
            return {event, members: own.filter(({span}) => overlapOf(span, event) > 0)};
        })
        .filter(({event, members}) => {
            const covered = sum(members, m => (seconds.get(m) ? overlapOf(m.span, event) : 0));
            return members.length > 0 && covered >= LEAST_COVER * (event.end - event.start);
        });
}

/** @param {Member} member */
function isWholeRun({upload}) {
    const has = (/** @type {string} */ prefix) => commentsOf(upload, prefix).length > 0;
    const hasStart = !has('#tag=profile_seq:') || has('#tag=profile_seq:0');
    return hasStart && !has('#partial=') && (!upload.event || has('#only_window='));
}

/**
 * What the sides can be divided by, as the URL holds it, and which of those fits best.
 * @param {Dataset} dataset
 * @param {Side[]} sides
 * @param {Population[]} populations
 */
export function basesOf(dataset, sides, populations) {
    const all = populations.flatMap(({used}) => used),
        hasRange = Boolean(sides[0].filter.range);
    const hasSeconds = populations.every(({seconds}) => sum(seconds.values()) > 0);
    const [a, b] = populations.map(population =>
        groupBy(
            hasRange ? [] : operationsOf(dataset, population).map(({event}) => event),
            ({name}) => name,
        ),
    );
    const names = [...a.keys()].filter(name => b.has(name));
    const longest = greatest(names, name =>
        sum([a, b], side => sum(side.get(name) || [], ({start, end}) => end - start)),
    );
    const choices = [
        ...(hasRange ? [] : ['run']),
        ...(hasSeconds ? ['second'] : []),
        ...names.map(name => `operation:${name}`),
        'share',
    ];
    const fitting = [
        sides.some(({choice}) => isOfLabel(dataset, choice)) && 'share',
        all.every(({upload}) => commentsOf(upload, '#tag=operation:').length) &&
            `operation:${longest}`,
        all.every(isWholeRun) && 'run',
    ];
    const order = [...fitting, 'second', 'run', 'share'];
    return {choices, usual: String(order.find(choice => choice && choices.includes(choice)))};
}

/** @param {string} choice */
export const basisOf = choice => /** @type {Basis} */ (choice.split(':')[0]);

/**
 * A trial is a run where there are enough of those, and else one profile or operation.
 * @param {Dataset} dataset
 * @param {Side} side
 * @param {Population} population
 * @param {string} choice of basis
 * @returns {Trial[]}
 */
export function trialsOf(dataset, {filter}, population, choice) {
    const basis = basisOf(choice);
    /** @type {Trial[]} */
    const units =
        basis === 'operation'
            ? operationsOf(dataset, population)
                  .filter(({event}) => choice === `operation:${event.name}`)
                  .map(({event, members}) => ({
                      divisor: 1,
                      parts: members.map(member => ({member, range: event})),
                  }))
            : [...population.seconds].map(([member, divisor]) => ({
                  divisor,
                  parts: [{member, range: filter.range}],
              }));
    const isRun = basis === 'run' || population.runCount >= LEAST_TRIALS;
    const trials = groupBy(units, unit => {
        const {run, span} = unit.parts[0].member;
        return isRun ? run : basis === 'operation' ? unit : `${run} ${span.start}`;
    });
    return [...trials.values()].map(own => ({
        divisor: basis === 'run' ? 1 : sum(own, ({divisor}) => divisor),
        parts: own.flatMap(({parts}) => parts),
    }));
}

/**
 * The profiler's CPU time in each second of rumprof's own uploads, or null.
 * @param {Population[]} populations
 */
export function costOf(populations) {
    const totalsOf = (/** @type {Member} */ {upload: {profile}}) => (profile ? profile.totals : {});
    const sides = populations.map(({used, seconds, runCount}) => {
        const side = {...emptyExposure(), lacksIntervals: true};
        const own = used.filter(member => totalsOf(member).windows);
        for (const trial of groupBy(own, m => (runCount >= LEAST_TRIALS ? m.run : m)).values()) {
            const cost = sum(trial.map(totalsOf), totals =>
                sum([totals.profiler_cpu_ns, totals.observer_cpu_ns]),
            );
            addTrial(
                side,
                cost,
                sum(trial, member => seconds.get(member)),
            );
        }
        side.whole.size = Math.abs(side.whole.value);
        return side;
    });
    const sums = sides.map(({whole}) => whole);
    return sides.every(({divisor}) => divisor > 0) && sums.some(({value}) => value)
        ? changeFrom(sums, sides, RISK_OF_WHOLE)
        : null;
}
