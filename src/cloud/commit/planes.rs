//! The lowest point of the unit cube that lies on or above a growing set of planes.
//!
//! This is a linear program in a few dozen variables. The dual simplex method suits it, since after
//! one more plane it goes on from the last answer, in a few pivots.

const TOLERANCE: f64 = 1e-10;
/// The least size of a pivot, below which dividing by it would mostly magnify rounding.
const LEAST_PIVOT: f64 = 1e-9;
/// Pivots after which the inverse is made afresh, to shed the rounding that they have gathered.
const REFRESH: usize = 5000;

/// `normal · (point, height) >= least`.
struct Constraint {
    normal: Vec<f64>,
    least: f64,
}

pub(super) struct Planes {
    dimensions: usize,
    /// The two faces of the cube for each dimension, and then the planes.
    constraints: Vec<Constraint>,
    /// The constraints that meet in the current corner, each with the direction of the edge that
    /// leaves it and stays on the others. Together those are the inverse of their normals.
    corner: Vec<(usize, Vec<f64>)>,
    pivots: usize,
}

impl Planes {
    pub(super) fn new(dimensions: usize) -> Self {
        let face = |axis: usize, sign: f64| {
            let mut normal = vec![0.0; dimensions + 1];
            normal[axis] = sign;
            Constraint { normal, least: sign.min(0.0) }
        };
        let faces = (0..dimensions).flat_map(|axis| [face(axis, 1.0), face(axis, -1.0)]);
        Self { dimensions, constraints: faces.collect(), corner: Vec::new(), pivots: 0 }
    }

    /// Adds the plane that has `height` and `slopes` at `point`.
    pub(super) fn add(&mut self, point: &[f64], height: f64, slopes: Vec<f64>) {
        let least = height - dot(&slopes, point);
        let normal = slopes.into_iter().map(|slope| -slope).chain([1.0]).collect();
        self.constraints.push(Constraint { normal, least });
    }

    /// The height of the last plane at `point`.
    pub(super) fn newest_at(&self, point: &[f64]) -> f64 {
        self.constraints.last().map_or(0.0, |plane| plane.least - dot(&plane.normal, point))
    }

    /// The least height and where it is, unless rounding keeps it from being found. There must be
    /// a plane.
    pub(super) fn lowest(&mut self) -> Option<(f64, Vec<f64>)> {
        if self.corner.is_empty() || self.pivots > REFRESH {
            self.restart();
        }
        self.solve().or_else(|| {
            self.restart();
            self.solve()
        })
    }

    /// Stands in the corner of the cube where the last plane is lowest.
    fn restart(&mut self) {
        let (height, plane) = (self.dimensions, self.constraints.len() - 1);
        let edge = |axis: usize| {
            let slope = -self.constraints[plane].normal[axis];
            let mut direction = vec![0.0; height + 1];
            (direction[axis], direction[height]) =
                (if slope < 0.0 { -1.0 } else { 1.0 }, slope.abs());
            (2 * axis + usize::from(slope < 0.0), direction)
        };
        let mut up = vec![0.0; height + 1];
        up[height] = 1.0;
        self.corner = (0..height).map(edge).chain([(plane, up)]).collect();
        self.pivots = 0;
    }

    fn solve(&mut self) -> Option<(f64, Vec<f64>)> {
        let height = self.dimensions;
        for _ in 0..REFRESH {
            let mut at = vec![0.0; height + 1];
            for (constraint, edge) in &self.corner {
                add_scaled(&mut at, edge, self.constraints[*constraint].least);
            }
            let shortfalls = self.constraints.iter().map(|it| it.least - dot(&it.normal, &at));
            let (entering, shortfall) =
                shortfalls.enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
            if shortfall <= TOLERANCE {
                return Some((
                    at[height],
                    at[..height].iter().map(|x| x.clamp(0.0, 1.0)).collect(),
                ));
            }
            // Leave along the edge that climbs least on its way to the broken constraint.
            let normal = &self.constraints[entering].normal;
            let gains: Vec<f64> = self.corner.iter().map(|(_, edge)| dot(normal, edge)).collect();
            let climb = |edge: usize| (self.corner[edge].1[height].max(0.0) + 1e-14) / gains[edge];
            let usable = (0..=height).filter(|&edge| gains[edge] > LEAST_PIVOT);
            let leaving = usable.min_by(|&a, &b| climb(a).total_cmp(&climb(b)))?;
            let pivot: Vec<f64> =
                self.corner[leaving].1.iter().map(|x| x / gains[leaving]).collect();
            for ((_, edge), gain) in self.corner.iter_mut().zip(gains) {
                add_scaled(edge, &pivot, -gain);
            }
            self.corner[leaving] = (entering, pivot);
            self.pivots += 1;
        }
        None
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_scaled(sum: &mut [f64], more: &[f64], scale: f64) {
    sum.iter_mut().zip(more).for_each(|(sum, more)| *sum += more * scale);
}
