/** What tools/viewer/data.c writes. */
interface PageData {
    /** The table in proto/sample_types.h. */
    sampleTypes: {name: string, unit: string, word: string, title: string}[];
    uploads: PageUpload[];
    /** A list for each upload. */
    findings: Finding[][];
    /** No two have one name. A number is the index of the entry that describes that function. */
    functions: (PageFunction | number)[];
    /** The first stands for none. */
    sources: PageSource[];
    why: PageWhy;
}

type PageFunction = [
    name: string, module: string, file: string, isOwn: boolean, addition: string, isCall: boolean,
];

/** What tools/viewer/sources.c writes. */
interface PageSource {
    path: string;
    /** Of the sampled lines, by their numbers. Only with `view --source`. */
    text?: Record<number, string>;
    /** It has been written since the oldest profile began. */
    isNewer?: boolean;
}

interface SourceLine {
    source: PageSource;
    /** 0 for the time whose line is unknown. */
    line: number;
    wall: number;
    cpu: number;
}

/** What tools/viewer/why_json.c writes. Causes and threads count from 1, and texts are templates. */
interface PageWhy {
    maxCauses: number;
    maxHolderCauses: number;
    leastShare: number;
    fullCover: number;
    hasGuesses: number;
    phrases: Record<string, string>;
    causes: {
        parent: number,
        rest: number,
        fn: number,
        activity: string,
        leadsToDeadlock: boolean,
        sentence: string,
        place: string,
    }[];
    threads: {title: string, isIdle: boolean}[];
    /** The events' times count from it. */
    originSeconds: number;
    events: (Span & {id: string, thread: number, processId: string, heading: string})[];
    /**
     * For each part: its sample among those of the measure "time", its cause, its thread, whether it
     * is idle, its time, and how long before the sample's end it starts and ends. Both are 0 if that
     * is unknown. The parts of holders come last.
     */
    parts: number[];
}

interface CauseLine {
    cause: number;
    /** The cause itself, or those that it gathers. */
    counted: number[];
    depth: number;
    time: number;
    threads: Set<number>;
    /** Of a holder's line, by the waiter's sample: one of its parts, and the time of all. */
    waits: Map<number, {at: number, time: number}>;
}

/** A lock's holder, and the time of a wait for it. */
interface Lead {
    thread: Thread;
    span: Span | null;
}

interface ExplanationLine {
    text: string;
    /** 0 for a remark, 1 for a cause, 2 for what its holder did, and so on. */
    depth: number;
    activity?: string;
    lead?: Lead;
}

/** What all the timeline's lanes are drawn with. */
interface LaneView {
    shown: Span;
    width: number;
    /** By group. */
    kept: boolean[];
    colours: number[];
}

interface PageUpload {
    name: string;
    /** As a client sent them, so of any shape. */
    event: any;
    rumEvents: any;
    /** Absent when it could not be read, which a finding explains. */
    profile?: PageProfile;
    /** For each of the profile's locations, a source and a line for each of its functions. */
    lines?: number[][];
}

/** Times are nanoseconds from originSeconds, or null when the profile has none. */
interface PageProfile {
    originSeconds: number;
    start: number | null;
    duration: number;
    types: {name: string, unit: string}[];
    /** Indexes of types, or -1. */
    wallType: number;
    cpuType: number;
    defaultType: number;
    comments: string[];
    totals: Record<string, number>;
    /** Each is a list of indexes of the page's functions, the outermost first. */
    locations: number[][];
    /** Pairs of the callers' stack and a location. Stack 0 is empty. */
    stacks: number[];
    labelSets: [key: string, value: string][][];
    /** For each label set, as in tools/report/margin.h. An interval is in its type's unit. */
    samplings: [wallInterval: number, cpuInterval: number, doubt: number][];
    /** For each sample: its stack, its label set, its end, and a value for each type. */
    samples: number[];
}

interface Finding {
    id: string;
    severity: string;
    message: string;
    advice: string;
    count: number;
    figures: Record<string, unknown>;
}

interface Span {
    start: number;
    end: number;
}

interface Fn {
    name: string;
    /** The end of the name, which tells it from its namesakes. */
    addition: string;
    /** The names that differ from it only in scope, arguments or addition, and itself. */
    lookalikes: string[];
    module: string;
    file: string;
    /** The program's, and not the system's. */
    isOwn: boolean;
    /** A library's, other than the profiler's own. */
    isCall: boolean;
}

/** Nodes are in preorder, siblings by name. Node 0 is the root, and N's subtree ends before end[N]. */
interface CallTree {
    size: number;
    parent: Int32Array;
    fn: Int32Array;
    end: Int32Array;
}

interface Process {
    key: string;
    name: string;
    id: string;
}

/** A row of the timeline: a thread, a process, or the processes that have one name. */
interface Lane {
    key: string;
    name: string;
    detail: string;
    threads: Thread[];
    children: Lane[];
}

interface Thread {
    key: string;
    process: Process;
    name: string;
    id: string;
    wall: number;
    cpu: number;
    hasCpu: boolean;
    isIdle: boolean;
    samples: number[];
}

/** What the samples of one label set of one upload have in common. */
interface Group {
    thread: Thread;
    /** A key of ACTIVITIES, or empty if the labels do not say. */
    activity: string;
    process: string;
    hasWall: boolean;
    hasCpu: boolean;
    /** The time that one observation stands for. 0: it was only measured. Negative: unknown. */
    intervals: Record<Kind, number>;
    /** The share of the time that counts as the thread's systematic error. */
    doubt: number;
    /** The upload's tags, and the samples' labels. */
    tags: Map<string, string>;
    labels: Map<string, string>;
}

interface RumEvent extends Span {
    id: string;
    key: string;
    kind: 'view' | 'operation' | 'hang' | 'long task';
    name: string;
    /** Empty when its profile holds several. */
    process: string;
    /** Which of those, if the profile says. */
    processId: string;
    /** The data ends before it does. */
    isOpen: boolean;
    /** The thread that it held up, by its number in PageWhy, or 0. */
    thread: number;
    /** The first line of its explanation, if it has one. */
    heading: string;
}

interface Samples {
    count: number;
    node: Int32Array;
    group: Int32Array;
    /** A sample without a timestamp spans its profile. NaN if that has no time either. */
    start: Float64Array;
    end: Float64Array;
    timed: Uint8Array;
    /** Its timestamp says when it happened, as that of [unobserved] time does not. */
    placed: Uint8Array;
    /** It waited for work. */
    idle: Uint8Array;
    wall: Float64Array;
    cpu: Float64Array;
}

/** All the uploads as one. Times are nanoseconds from originSeconds. */
interface Dataset {
    data: PageData;
    /** Those that have the measure. The samples are theirs, in order. */
    uploads: PageUpload[];
    /** "time", or the sample type that stands in the place of wall time. */
    measure: string;
    measures: string[];
    unit: string;
    hasWall: boolean;
    hasCpu: boolean;
    hasTimestamps: boolean;
    /** How many uploads lack the measure, and how many have only one of the two times. */
    leftOut: number;
    wallOnly: number;
    cpuOnly: number;
    originSeconds: number;
    span: Span;
    functions: Fn[];
    tree: CallTree;
    samples: Samples;
    groups: Group[];
    threads: Thread[];
    /** By their numbers in PageWhy. */
    analysedThreads: (Thread | undefined)[];
    events: RumEvent[];
    /** The values of each tag and label. */
    facets: Map<string, Set<string>>;
}

/** By node or by function. `known` is CPU time plus waiting, which only some profiles can tell. */
interface Times {
    wall: Float64Array;
    cpu: Float64Array;
    known: Float64Array;
}

interface Weights {
    self: Times;
    total: Times;
}

type Kind = 'wall' | 'cpu';

/** The margin of error of a node or a function, or 0 if it has none. */
type Margins = (kind: Kind, at: number) => number;

interface Filter {
    range: Span | null;
    /** Takes what lies outside the range instead. */
    outside?: boolean;
    skipsIdleTime?: boolean;
    keeps: (group: Group) => boolean;
}

/** What every part of a profile's page is drawn from. */
interface Scene {
    dataset: Dataset;
    filter: Filter;
    weights: Weights;
    /** The node that the graphs are zoomed to. */
    zoom: number;
    /** By function, or null without a search. */
    matches: Uint8Array | null;
}

type Child = Node | string | false | null | undefined | Child[];

/** Debian has no types for these two. */
declare module 'd3-color' {
    export function rgb(colour: string): {r: number, g: number, b: number};
    export function hcl(hue: number, chroma: number, lightness: number): {toString(): string};
}
declare module 'd3-interpolate' {
    export function interpolateLab(from: string, to: string): (share: number) => string;
    export function piecewise(between: typeof interpolateLab, colours: string[]): (share: number) => string;
    export function quantize(ramp: (share: number) => string, count: number): string[];
}

/** One of the intake's pages, which asks it for news until it is stopped. */
interface LivePage {
    draw(): Scene | null;
    stop(): void;
}
