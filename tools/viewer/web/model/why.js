// Adds up the causes that tools/why found, for the selection. These are the sums and the choice of
// lines in tools/why/explain.c, and the sentences are those of tools/why/wording.h.

const [SAMPLE, CAUSE, THREAD, IS_IDLE, TIME, FROM, TO, STRIDE] = [0, 1, 2, 3, 4, 5, 6, 7];
export const NAME_MARK = '\x01';
const SLOTS = ['who', 'time', 'share', 'local', 'count', 'where'];

/**
 * Takes over where the samples lie and what is idle. Returns the page's thread for each
 * of the analysis's.
 * @param {PageWhy} why
 * @param {Samples} samples
 * @param {Group[]} groups
 */
export function adoptAnalysis({parts, causes, threads}, samples, groups) {
    /** @type {(Thread | undefined)[]} */
    const own = [];
    for (let at = 0; at < parts.length && !causes[parts[at + CAUSE]].parent; at += STRIDE) {
        const i = parts[at + SAMPLE],
            {thread} = groups[samples.group[i]];
        own[parts[at + THREAD]] = thread;
        thread.isIdle = threads[parts[at + THREAD]].isIdle;
        samples.idle[i] |= parts[at + IS_IDLE];
        samples.placed[i] = Number(parts[at + FROM] > 0);
        if (samples.placed[i]) samples.start[i] = samples.end[i] - parts[at + FROM];
    }
    return own;
}

/**
 * The thread that held the lock for which a sample waited.
 * @param {Dataset} dataset
 * @param {number} sample
 */
export function holderOf({data: {why}, analysedThreads}, sample) {
    for (let at = 0; at < why.parts.length; at += STRIDE) {
        if (why.parts[at + SAMPLE] === sample && why.causes[why.parts[at + CAUSE]].parent)
            return analysedThreads[why.parts[at + THREAD]];
    }
    return undefined;
}

/** @param {number} time as rp_why_word_time has it */
function timeText(time) {
    let step = 1;
    while (time >= 1000 * step) step *= 10;
    const rounded = Math.floor(time / step + 0.5) * step;
    const scale = [1e3, 1e6, 1e9].filter(size => rounded >= size).length,
        scaled = rounded / 1000 ** scale;
    const digits = !scale || scaled >= 100 ? 0 : scaled >= 10 ? 1 : 2;
    return rounded ? `${scaled.toFixed(digits)} ${['ns', 'us', 'ms', 's'][scale]}` : '0';
}

/** @param {number} share */
const shareText = share => `${Math.floor(100 * share + 0.5)}%`;

/** @param {string} template @param {Record<string, string | number>} slots */
const fill = (template, slots) =>
    [...template].map(letter => slots[SLOTS[letter.charCodeAt(0) - 2]] || letter).join('');

/**
 * Calls `visit` with each selected part's place in the list, and its time in the selection.
 * @param {Dataset} dataset
 * @param {Filter} filter
 * @param {number} ownThread
 * @param {(at: number, time: number) => void} visit
 */
function forSelected({data, samples, groups, analysedThreads}, {range, keeps}, ownThread, visit) {
    const {parts} = data.why;
    const kept = groups.map(
        group => keeps(group) && (!ownThread || group.thread === analysedThreads[ownThread]),
    );
    for (let at = 0; at < parts.length; at += STRIDE) {
        const i = parts[at + SAMPLE];
        if (!kept[samples.group[i]]) continue;
        const start = samples.end[i] - parts[at + FROM],
            end = samples.end[i] - parts[at + TO];
        const overlap = range ? Math.min(end, range.end) - Math.max(start, range.start) : 0;
        if (!range) visit(at, parts[at + TIME]);
        else if (overlap > 0) visit(at, parts[at + TIME] * (overlap / (end - start)));
    }
}

/**
 * @param {PageWhy} why
 * @param {Float64Array} times by cause; it adds those of the causes that gather small ones
 * @param {number} parent
 * @param {number} whole
 * @returns {CauseLine[]}
 */
function chooseLines(why, times, parent, whole, depth = 1) {
    const {causes} = why;
    /** @param {number} a @param {number} b */
    const bySize = (a, b) => times[b] - times[a] || a - b;
    const ids = [...causes.keys()].filter(id => causes[id].parent === parent && times[id] > 0);
    const isDeep = depth > 2;
    const isWorthy = (/** @type {number} */ id) =>
        times[id] >= why.leastShare * (isDeep ? times[0] : whole) ||
        (!isDeep && id === ids[0]) ||
        causes[id].leadsToDeadlock;
    /** @type {Map<number, number[]>} The causes that each line counts. */
    const members = new Map();
    ids.sort(bySize).forEach((id, rank) => {
        const {rest, leadsToDeadlock} = causes[id];
        const isLarge = rank < (parent ? why.maxHolderCauses : why.maxCauses) && isWorthy(id);
        const owner = !rest || leadsToDeadlock || isLarge ? id : rest;
        if (owner === rest) times[rest] += times[id];
        if (!members.has(owner)) members.set(owner, []);
        /** @type {number[]} */ (members.get(owner)).push(id);
    });
    return [...members]
        .map(([owner, counted]) => ({cause: counted.length > 1 ? owner : counted[0], counted}))
        .filter(({cause}) => isWorthy(cause))
        .sort((a, b) => bySize(a.cause, b.cause))
        .flatMap(({cause, counted}) => {
            const time = Math.min(times[cause], whole);
            return [
                {cause, counted, depth, time, threads: new Set(), waits: new Map()},
                ...chooseLines(why, times, cause, time, depth + 1),
            ];
        });
}

/**
 * The holder, and the wait in which it did most of what the line says.
 * @param {Dataset} dataset
 * @param {Span | null} range
 * @param {CauseLine} line
 */
function leadOf({data: {why}, samples, analysedThreads}, range, {waits}) {
    const {at} = [...waits.values()].reduce((a, b) => (b.time > a.time ? b : a));
    const i = why.parts[at + SAMPLE],
        thread = analysedThreads[why.parts[at + THREAD]];
    const start = Math.max(samples.start[i], range ? range.start : -Infinity),
        end = Math.min(samples.end[i], range ? range.end : Infinity);
    return thread && {thread, span: samples.placed[i] ? {start, end} : null};
}

/**
 * @param {Dataset} dataset
 * @param {Filter} filter
 * @param {{event?: RumEvent, hasThreads: boolean, hasConditions: boolean}} chosen
 * @returns {ExplanationLine[]}
 */
export function explain(dataset, filter, chosen) {
    const {why} = dataset.data,
        {parts, causes, phrases} = why;
    const {event} = chosen;
    const ownThread = event && !chosen.hasThreads ? event.thread : 0;
    const isIdle = (/** @type {number} */ at) => !ownThread && parts[at + IS_IDLE];
    const [times, idleTimes] = [0, 0].map(() => new Float64Array(causes.length));
    forSelected(dataset, filter, ownThread, (at, time) => {
        const sums = isIdle(at) ? idleTimes : times;
        sums[parts[at + CAUSE]] += time;
        if (!causes[parts[at + CAUSE]].parent) sums[0] += time;
    });
    const lines = chooseLines(why, times, 0, times[0]),
        everyone = new Set();
    const lineOf = new Map(lines.flatMap(line => line.counted.map(cause => [cause, line])));
    forSelected(dataset, filter, ownThread, (at, time) => {
        const line = lineOf.get(parts[at + CAUSE]);
        if (isIdle(at)) return;
        if (!causes[parts[at + CAUSE]].parent) everyone.add(parts[at + THREAD]);
        if (line) line.threads.add(parts[at + THREAD]);
        if (!line || line.depth === 1) return;
        const wait = line.waits.get(parts[at + SAMPLE]) || {at, time: 0};
        line.waits.set(parts[at + SAMPLE], {at: wait.at, time: wait.time + time});
    });

    /** @param {Set<number>} threads */
    const who = threads =>
        threads.size === 1
            ? why.threads[[...threads][0]].title
            : fill(phrases.threads, {count: threads.size});
    /** @param {CauseLine} line */
    function written(line) {
        const {parent, fn, sentence, activity} = causes[line.cause];
        const isHere = (/** @type {number} */ id) =>
            causes[id].parent === parent && causes[id].fn === fn;
        const inFunction = times.reduce(
            (sum, time, id) => (isHere(id) ? sum + (time + idleTimes[id]) : sum),
            0,
        );
        const text = fill(sentence, {
            who: !parent && everyone.size === 1 ? phrases.sameThread : who(line.threads),
            time: timeText(line.time),
            share: shareText(line.time / times[0]),
            local: shareText(line.time / inFunction),
            count: line.counted.length,
        });
        const lead = parent ? leadOf(dataset, filter.range, line) : undefined;
        return {text, depth: line.depth, activity, lead};
    }

    const isCovered = event && times[0] >= why.fullCover * (event.end - event.start);
    const plainTotal = dataset.hasWall ? phrases.wallTotal : phrases.cpuTotal;
    const total = !ownThread || chosen.hasConditions ? plainTotal : !isCovered && phrases.covered;
    const idlest = idleTimes.reduce(
        (most, time, id) => (id && time > idleTimes[most] ? id : most),
        1,
    );
    /** @param {(string | false | undefined)[]} texts */
    const remarks = (...texts) => texts.flatMap(text => (text ? [{text, depth: 0}] : []));
    return [
        ...remarks(
            event && event.heading,
            times[0] > 0 && total && fill(total, {who: who(everyone), time: timeText(times[0])}),
        ),
        ...lines.map(written),
        ...remarks(
            idleTimes[0] > 0 &&
                fill(times[0] > 0 ? phrases.someIdle : phrases.allIdle, {
                    time: timeText(idleTimes[0]),
                    where: causes[idlest].place,
                }),
            times[0] + idleTimes[0] > 0 ? why.hasGuesses > 0 && phrases.guessed : phrases.empty,
        ),
    ];
}
