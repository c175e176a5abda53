/** What each side's sums are divided by. For "share", that is the side's own total. */
type Basis = 'run' | 'second' | 'operation' | 'share';

/** The rows of a comparison: by function in three scopes, or by node. */
type Scope = 'self' | 'own' | 'total' | 'node';

/** An upload, as a comparison sees it. Its samples are those from `first` up to `end`. */
interface Member {
    upload: PageUpload;
    groups: Group[];
    process: string;
    /** Equal for the uploads of one run. */
    run: string;
    span: Span;
    first: number;
    end: number;
}

interface Side {
    /** As the URL holds it. */
    choice: string;
    filter: Filter;
    members: Member[];
}

/** A run, a profile or an operation. The spread among a side's trials shows its noise. */
interface Trial {
    divisor: number;
    parts: {member: Member, range: Span | null}[];
}

/** The uploads of a side that have one kind of time. */
interface Population {
    used: Member[];
    lackingCount: number;
    copyCount: number;
    runCount: number;
    /** By member. */
    seconds: Map<Member, number>;
}

/** As in tools/diff/chance.h. */
interface Sums {
    value: number;
    size: number;
    variance: number;
    measured: number;
    doubt: number;
    squares: number;
    products: number;
}

interface Exposure {
    whole: Sums;
    trialCount: number;
    divisor: number;
    divisorSquares: number;
    leastInterval: number;
    lacksIntervals: boolean;
}

interface Change {
    /** Of A and B, once divided. */
    values: number[];
    size: number;
    /** What chance explains, or Infinity if that is unknown. */
    margin: number;
}

interface Comparison {
    kind: Kind;
    populations: Population[];
    exposures: Exposure[];
    omitsIdleTime: boolean;
    whole: Change;
    changeOf: (scope: Scope, at: number) => Change;
    valueOf: (side: number, scope: Scope, at: number) => number;
    /** By function: how much of the change in its own time is idle time. */
    idleChanges: Float64Array;
}
