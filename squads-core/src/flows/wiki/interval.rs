//! A 95% interval for how much a treatment changes a pass rate, from cases that were each tried with and without it.
//!
//! The usual mean plus or minus two errors is far too narrow for ten cases, and has no width at all
//! when every pair agrees. This one is exact and unconditional: a difference is ruled out only if,
//! whatever share of pairs disagree, results at least this far from it (by Tango's score) have
//! under a 5% chance. It takes time in the square of the cases.

const LEVEL: f64 = 0.05;
/// How many shares of disagreeing pairs are tried for each difference.
const SHARES: u32 = 40;

/// The least and the greatest difference in percentage points, each rounded outward.
pub fn interval(helped: u32, hurt: u32, cases: u32) -> [i32; 2] {
    let is_plausible = |points: &i32| is_plausible(f64::from(*points) / 100.0, helped, hurt, cases);
    [(-99..=99).find(is_plausible).unwrap_or(100) - 1, (-99..=99).rfind(is_plausible).unwrap_or(-100) + 1]
}

fn is_plausible(difference: f64, helped: u32, hurt: u32, cases: u32) -> bool {
    let seen = score(difference, helped, hurt, cases);
    let as_far: Vec<_> = results(cases).filter(|(b, c, _)| score(difference, *b, *c, cases) >= seen - 1e-9).collect();
    (0..=SHARES).any(|share| {
        let both_ways = (1.0 - difference.abs()) / 2.0 * f64::from(share) / f64::from(SHARES);
        let (up, down) = (both_ways + difference.max(0.0), both_ways + (-difference).max(0.0));
        as_far.iter().map(|result| chance(*result, cases, up, down)).sum::<f64>() > LEVEL
    })
}

/// Each count of cases helped and hurt, with the number of ways to come by it.
fn results(cases: u32) -> impl Iterator<Item = (u32, u32, f64)> {
    let choose = |n: u32, k: u32| (0..k).map(|i| f64::from(n - i) / f64::from(i + 1)).product::<f64>();
    (0..=cases).flat_map(move |b| (0..=cases - b).map(move |c| (b, c, choose(cases, b) * choose(cases - b, c))))
}

/// Of one result, if a case is helped with the chance `up` and hurt with the chance `down`.
fn chance((b, c, ways): (u32, u32, f64), cases: u32, up: f64, down: f64) -> f64 {
    ways * up.powi(b as i32) * down.powi(c as i32) * (1.0 - up - down).max(0.0).powi((cases - b - c) as i32)
}

/// How many standard errors a result lies from `difference`.
fn score(difference: f64, helped: u32, hurt: u32, cases: u32) -> f64 {
    let [b, c, n] = [helped, hurt, cases].map(f64::from);
    let linear = (2.0 * n - b + c) * difference - b - c;
    let down = ((linear * linear + 8.0 * n * c * difference * (1.0 - difference)).max(0.0).sqrt() - linear) / (4.0 * n);
    (b - c - n * difference).abs() / (n * (2.0 * down + difference * (1.0 - difference))).max(1e-12).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_the_truth_it_is_inside_at_least_95_times_in_100() {
        let cases = 10;
        let intervals: Vec<_> = results(cases).map(|result| (result, interval(result.0, result.1, cases))).collect();
        // Steps that fall between those of the interval's own grid.
        for (up, down) in (0..=37).flat_map(|up| (0..=37 - up).map(move |down| (up, down))) {
            let (up, down) = (f64::from(up) / 37.0, f64::from(down) / 37.0);
            let holds = |[low, high]: [i32; 2]| (f64::from(low)..=f64::from(high)).contains(&(100.0 * (up - down)));
            let covered = intervals.iter().filter(|(_, it)| holds(*it)).map(|(it, _)| chance(*it, cases, up, down));
            assert!(covered.sum::<f64>() >= 0.95, "{up} {down}");
        }
    }

    #[test]
    fn only_a_clear_lead_leaves_zero_out() {
        let intervals = [(0, 0, 10), (4, 0, 10), (5, 0, 10), (1, 12, 20)].map(|(b, c, n)| interval(b, c, n));
        assert_eq!(intervals, [[-29, 29], [-1, 70], [5, 78], [-75, -21]]);
        assert_eq!((interval(10, 0, 10)[1], interval(0, 10, 10)[0]), (100, -100));
    }
}
