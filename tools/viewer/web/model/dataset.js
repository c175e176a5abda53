// Joins the uploads into one dataset of flat arrays.

import {min, sum} from 'd3-array';
import {activityOf} from './activities.js';
import {eventsOf} from './events.js';
import {threadBuilder} from './threads.js';
import {treeBuilder} from './tree.js';
import {plainName, processOf, spanOf, tagsOf} from './upload.js';
import {adoptAnalysis} from './why.js';

const NANOSECONDS_IN = new Map([
    ['microseconds', 1e3],
    ['milliseconds', 1e6],
    ['seconds', 1e9],
]);
export const VALUES_OFFSET = 3;

/** @param {{name: string, unit: string}} type */
const measureOf = type => `${type.name}/${type.unit}`;

/**
 * Time first, then the default types of the profiles without it.
 * @param {PageProfile[]} profiles
 */
function measuresOf(profiles) {
    const isTimed = (/** @type {PageProfile} */ p) => p.wallType >= 0 || p.cpuType >= 0;
    return [
        ...new Set([
            ...(profiles.some(isTimed) ? ['time'] : []),
            ...profiles
                .flatMap(p => p.types.filter((_, i) => !isTimed(p) && i === p.defaultType))
                .map(measureOf),
            ...profiles
                .flatMap(p => p.types.filter((_, i) => i !== p.wallType && i !== p.cpuType))
                .map(measureOf),
        ]),
    ];
}

/**
 * The uploads that have the measure, and where.
 * @param {PageUpload[]} uploads
 * @param {string} measure
 */
function sourcesOf(uploads, measure) {
    return uploads.flatMap(upload => {
        const {profile} = upload;
        if (!profile) return [];
        const [wallType, cpuType] =
            measure === 'time'
                ? [profile.wallType, profile.cpuType]
                : [profile.types.map(measureOf).indexOf(measure), -1];
        const stride = VALUES_OFFSET + profile.types.length;
        return wallType < 0 && cpuType < 0 ? [] : [{upload, profile, wallType, cpuType, stride}];
    });
}

/**
 * What turns a source's wall time and CPU time into nanoseconds. 0 for one that it lacks.
 * @param {{profile: PageProfile, wallType: number, cpuType: number}} source
 * @param {boolean} isTime
 */
function scalesOf({profile, wallType, cpuType}, isTime) {
    return [wallType, cpuType].map(type =>
        type < 0 ? 0 : (isTime && NANOSECONDS_IN.get(profile.types[type].unit)) || 1,
    );
}

/** @param {number} capacity @returns {Samples} */
function emptySamples(capacity) {
    const [start, end, wall, cpu] = [0, 0, 0, 0].map(() => new Float64Array(capacity));
    return {
        count: 0,
        node: new Int32Array(capacity),
        group: new Int32Array(capacity),
        timed: new Uint8Array(capacity),
        idle: new Uint8Array(capacity),
        placed: new Uint8Array(capacity),
        start,
        end,
        wall,
        cpu,
    };
}

/**
 * @param {Samples} samples
 * @param {ReturnType<typeof sourcesOf>[number]} source
 * @param {{nodes: Int32Array, firstGroup: number, originSeconds: number, isTime: boolean}} place
 */
function addSamples(samples, {upload, profile, wallType, cpuType, stride}, place) {
    const [wallScale, cpuScale] = scalesOf({profile, wallType, cpuType}, place.isTime);
    const span = spanOf(upload, place.originSeconds),
        flat = profile.samples;
    const shift = (profile.originSeconds - place.originSeconds) * 1e9;
    for (let at = 0; at < flat.length; at += stride) {
        const i = samples.count++,
            isTimed = flat[at + 2] !== null;
        samples.node[i] = place.nodes[flat[at]];
        samples.group[i] = place.firstGroup + flat[at + 1];
        samples.wall[i] = wallScale && wallScale * flat[at + VALUES_OFFSET + wallType];
        samples.cpu[i] = cpuScale && cpuScale * flat[at + VALUES_OFFSET + cpuType];
        const length = place.isTime ? Math.max(wallScale ? samples.wall[i] : samples.cpu[i], 0) : 0;
        samples.timed[i] = Number(isTimed);
        samples.end[i] = isTimed ? shift + flat[at + 2] : span.end;
        samples.start[i] = isTimed ? samples.end[i] - length : span.start;
    }
}

/** @param {Samples} samples @returns {Span} */
function spanOfAll({count, start, end}) {
    const span = {start: Infinity, end: -Infinity};
    for (let i = 0; i < count; i++) {
        if (start[i] < span.start) span.start = start[i];
        if (end[i] > span.end) span.end = end[i];
    }
    return span.start < span.end ? span : {start: 0, end: 0};
}

/** @param {Group[]} groups */
function facetsOf(groups) {
    /** @type {Map<string, Set<string>>} */
    const facets = new Map();
    for (const pairs of new Set(groups.flatMap(group => [group.tags, group.labels]))) {
        for (const [key, value] of pairs)
            facets.set(key, (facets.get(key) || new Set()).add(value));
    }
    return facets;
}

/** @param {PageData} data @param {string} wanted a measure, or "" @returns {Dataset} */
export function buildDataset(data, wanted) {
    const profiles = data.uploads.flatMap(upload => upload.profile || []);
    const measures = measuresOf(profiles);
    const measure = measures.includes(wanted) ? wanted : measures[0] || 'time';
    const sources = sourcesOf(data.uploads, measure),
        isTime = measure === 'time';
    const originSeconds = min(sources, ({profile}) => profile.originSeconds || undefined) || 0;
    const samples = emptySamples(sum(sources, s => s.profile.samples.length / s.stride));
    const builder = treeBuilder(data.functions),
        threads = threadBuilder();
    /** @type {Group[]} */
    const groups = [];
    for (const source of sources) {
        const tags = tagsOf(source.upload),
            threadOf = threads.addUpload(source.upload, tags),
            nodes = builder.addProfile(source.profile);
        addSamples(samples, source, {nodes, firstGroup: groups.length, originSeconds, isTime});
        const [wallScale, cpuScale] = isTime ? scalesOf(source, isTime) : [0, 0];
        for (const [set, pairs] of source.profile.labelSets.entries()) {
            const [wall, cpu, doubt] = source.profile.samplings[set];
            const labels = new Map(pairs.map(([key, value]) => [plainName(key), value]));
            groups.push({
                tags,
                labels,
                activity: isTime ? activityOf(labels) : '',
                process: processOf(tags),
                thread: threadOf(labels),
                hasWall: source.wallType >= 0,
                hasCpu: source.cpuType >= 0,
                intervals: {wall: wall * wallScale, cpu: cpu * cpuScale},
                doubt,
            });
        }
    }
    const {functions, tree, places} = builder.finish();
    samples.node = samples.node.map(node => places[node]);
    const analysedThreads = isTime ? adoptAnalysis(data.why, samples, groups) : [];
    const measured = threads.finish(samples, groups);
    const span = spanOfAll(samples),
        uploads = sources.map(source => source.upload);
    return {
        data,
        uploads,
        measure,
        measures,
        originSeconds,
        span,
        functions,
        tree,
        samples,
        groups,
        unit: isTime ? 'nanoseconds' : measure.slice(measure.lastIndexOf('/') + 1),
        hasWall: sources.some(source => source.wallType >= 0),
        hasCpu: sources.some(source => source.cpuType >= 0),
        hasTimestamps: samples.timed.includes(1),
        leftOut: data.uploads.length - sources.length,
        wallOnly: sources.filter(source => source.cpuType < 0).length,
        cpuOnly: sources.filter(source => source.wallType < 0).length,
        threads: measured,
        analysedThreads,
        events: eventsOf(uploads, data.why, originSeconds, span),
        facets: facetsOf(groups),
    };
}
