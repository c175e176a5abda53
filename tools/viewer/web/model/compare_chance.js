// How large a difference chance explains, by the arithmetic of tools/diff/chance.c.

export const LEAST_TRIALS = 3;
export const RISK_OF_WHOLE = 0.002,
    RISK_OF_FUNCTIONS = 0.006,
    RISK_OF_TOTALS = 0.002;

/** @param {number} risk */
function normalQuantile(risk) {
    const t = Math.sqrt(-2 * Math.log(risk));
    return t - (2.30753 + 0.27061 * t) / (1 + 0.99229 * t + 0.04481 * t * t);
}

/** @param {number} normal @param {number} freedom */
function studentQuantile(normal, freedom) {
    const scaled = (normal * (8 * freedom + 3)) / (8 * freedom + 1);
    return Math.sqrt(freedom * Math.expm1((scaled * scaled) / freedom));
}

/** @param {Sums} sums @param {Exposure} side */
function spreadOf({value, squares, products}, {trialCount, divisor, divisorSquares}) {
    const rate = value / divisor,
        residue = Math.max(squares - 2 * rate * products + rate * rate * divisorSquares, 0);
    return trialCount > 1 ? (residue * trialCount) / (trialCount - 1) / divisor ** 2 : 0;
}

/** @param {Sums} sums @param {Exposure} side */
function sampledPart({variance, measured}, {trialCount, whole}) {
    if (trialCount < LEAST_TRIALS || variance <= 0) return 1;
    const own = variance - measured,
        all = whole.variance - whole.measured;
    return own > 0 && all > own ? (own / variance) * (1 - own / all) : 0;
}

/** @param {Sums[]} sums @param {Exposure[]} sides @param {number} risk */
function marginOf(sums, sides, risk) {
    if (sums[0].size + sums[1].size <= 0) return 0;
    if (sides.some(side => side.lacksIntervals && side.trialCount < LEAST_TRIALS)) return Infinity;
    const common = (sums[0].size + sums[1].size) / (sides[0].divisor + sides[1].divisor);
    const [apart, together] = [false, true].map(isCommon =>
        sides.map((side, i) => {
            const [own, other] = [sums[i], sums[1 - i]];
            const interval = own.size
                ? own.variance / own.size
                : Math.max(other.variance / other.size, side.leastInterval);
            const rate = isCommon ? common : own.size / side.divisor;
            return (sampledPart(own, side) * rate * interval) / side.divisor;
        }),
    );
    const counted = together[0] + together[1] > apart[0] + apart[1] ? together : apart;
    let variance = 0,
        unsure = 0,
        doubt = 0;
    sides.forEach((side, i) => {
        const excess = Math.max(spreadOf(sums[i], side) - counted[i], 0);
        variance += counted[i] + excess;
        if (side.trialCount >= LEAST_TRIALS) unsure += excess ** 2 / (side.trialCount - 1);
        if (sums[i].doubt > 0)
            doubt += Math.min(side.whole.doubt, side.whole.size - sums[i].size) / side.divisor;
    });
    const normal = normalQuantile(risk),
        quantile = unsure > 0 ? studentQuantile(normal, variance ** 2 / unsure) : normal;
    return quantile * Math.sqrt(variance) + Math.max(doubt, 0);
}

/** @param {Sums[]} sums @param {Exposure[]} sides @param {number} risk @returns {Change} */
export function changeFrom(sums, sides, risk) {
    const values = sums.map((own, i) => own.value / sides[i].divisor);
    return {values, size: values[1] - values[0], margin: marginOf(sums, sides, risk)};
}

/** @param {Change} change */
export const isBeyondChance = ({size, margin}) => Math.abs(size) > margin;

/** @returns {Exposure} */
export function emptyExposure() {
    const whole = {value: 0, size: 0, variance: 0, measured: 0, doubt: 0, squares: 0, products: 0};
    return {
        whole,
        trialCount: 0,
        divisor: 0,
        divisorSquares: 0,
        leastInterval: 0,
        lacksIntervals: false,
    };
}

/** @param {Exposure} exposure @param {number} value @param {number} divisor */
export function addTrial(exposure, value, divisor) {
    exposure.whole.value += value;
    exposure.whole.squares += value * value;
    exposure.whole.products += value * divisor;
    exposure.trialCount += Number(divisor > 0);
    exposure.divisor += divisor;
    exposure.divisorSquares += divisor * divisor;
}
