//! Fits past builds to a line: a fixed time, and a time for the share that is compiled.

/// A build that succeeded.
pub struct Timed {
    /// The share of a full build that it had to compile. `None` if it started from clean.
    pub share: Option<f64>,
    pub seconds: f64,
}

/// Costs, where compiling everything costs 1.
#[derive(Debug, PartialEq)]
pub struct Timing {
    pub overhead: f64,
    pub clean: Option<f64>,
}

/// Until builds say otherwise, linking and testing take this share of a full build.
const USUAL_OVERHEAD: f64 = 0.03;

/// How many builds that guess weighs as much as.
const WEIGHT_OF_THE_GUESS: f64 = 0.3;

impl Timing {
    pub fn fit(builds: &[Timed]) -> Self {
        let clean = builds.iter().rfind(|build| build.share.is_none());
        let clean = clean.map(|build| build.seconds);
        let mut points: Vec<(f64, f64, f64)> = (builds.iter())
            .filter_map(|build| Some((build.share?, build.seconds, 1.0)))
            .collect();
        let from_largest = || {
            let largest = points.iter().max_by(|a, b| a.0.total_cmp(&b.0));
            largest.map(|(share, seconds, _)| seconds / (share + USUAL_OVERHEAD))
        };
        let full = clean.or_else(from_largest).unwrap_or(1.0).max(1e-3);
        let guesses = [(0.0, USUAL_OVERHEAD), (1.0, 1.0)];
        points.extend(guesses.map(|(share, cost)| (share, cost * full, WEIGHT_OF_THE_GUESS)));

        let mean = |value: &dyn Fn(f64, f64) -> f64| {
            let weighted = points.iter().map(|&(x, y, weight)| weight * value(x, y));
            weighted.sum::<f64>() / points.iter().map(|point| point.2).sum::<f64>()
        };
        let (share, seconds) = (mean(&|x, _| x), mean(&|_, y| y));
        let slope = mean(&|x, y| (x - share) * (y - seconds)) / mean(&|x, _| (x - share).powi(2));
        let slope = slope.max(seconds / 10.0);
        Self {
            overhead: (seconds / slope - share).max(USUAL_OVERHEAD / 4.0),
            clean: clean.map(|clean| clean / slope),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn builds(fixed: f64, compiling: f64) -> Vec<Timed> {
        let shares = [0.01, 0.02, 0.3, 0.9].repeat(5).into_iter().map(Some);
        let build = |share: Option<f64>| Timed {
            share,
            seconds: fixed + compiling * share.unwrap_or(1.0),
        };
        shares.chain([None]).map(build).collect()
    }

    #[test]
    fn learns_how_much_of_a_build_is_fixed() {
        let (light, heavy) = (
            Timing::fit(&builds(20.0, 1000.0)),
            Timing::fit(&builds(5.0, 5.0)),
        );
        assert!((light.overhead - 0.02).abs() < 0.005, "{light:?}");
        assert!((light.clean.unwrap() - 1.02).abs() < 0.02, "{light:?}");
        assert!((heavy.overhead - 1.0).abs() < 0.15, "{heavy:?}");
    }

    #[test]
    fn guesses_where_nothing_was_built() {
        let timing = Timing::fit(&[]);
        assert!((timing.overhead - USUAL_OVERHEAD).abs() < 0.005 && timing.clean.is_none());
    }
}
