//! Sparse storage: a scan holds only the access points that it heard.

use std::marker::PhantomData;

/// Compressed rows. Within a row, columns ascend and none repeats.
///
/// `Kind` says what the columns and values are, so that one kind cannot be passed for another.
#[derive(Debug, PartialEq)]
pub struct SparseTable<Kind> {
    ends: Vec<usize>,
    access_points: Vec<u32>,
    levels: Vec<f32>,
    kind: PhantomData<Kind>,
}

/// Levels in dBm, with access points numbered as their own [`Survey`](super::Survey) lists them.
pub type Scans = SparseTable<AsRead>;

#[derive(Debug, PartialEq)]
pub enum AsRead {}

/// One row of a [`SparseTable`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scan<'a> {
    pub access_points: &'a [u32],
    /// In dBm, unless the table's kind says otherwise.
    pub levels: &'a [f32],
}

impl<'a> Scan<'a> {
    pub fn readings(self) -> impl Iterator<Item = (u32, f32)> + 'a {
        self.access_points.iter().copied().zip(self.levels.iter().copied())
    }

    /// Equal for equal scans.
    pub fn key(self) -> Vec<(u32, u32)> {
        self.readings().map(|(access_point, level)| (access_point, level.to_bits())).collect()
    }

    /// The readings that both have to the decibel, as a share of the longer scan.
    pub fn share_equal_to(self, other: Self) -> f64 {
        let is_in_other = |(access_point, level): &(u32, f32)| {
            other
                .access_points
                .binary_search(access_point)
                .is_ok_and(|index| other.levels[index] == *level)
        };
        self.readings().filter(is_in_other).count() as f64
            / self.len().max(other.len()).max(1) as f64
    }

    pub fn len(self) -> usize {
        self.levels.len()
    }

    pub fn is_empty(self) -> bool {
        self.levels.is_empty()
    }
}

impl<Kind> Default for SparseTable<Kind> {
    fn default() -> Self {
        Self { ends: Vec::new(), access_points: Vec::new(), levels: Vec::new(), kind: PhantomData }
    }
}

impl<Kind> Clone for SparseTable<Kind> {
    fn clone(&self) -> Self {
        self.with_levels(self.levels.clone())
    }
}

impl<Kind> SparseTable<Kind> {
    /// Moves `readings` into a new scan. Of an access point's repeats, the strongest stays.
    pub fn push(&mut self, readings: &mut Vec<(u32, f32)>) {
        readings.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        readings.dedup_by_key(|reading| reading.0);
        self.access_points.extend(readings.iter().map(|reading| reading.0));
        self.levels.extend(readings.drain(..).map(|reading| reading.1));
        self.ends.push(self.levels.len());
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn get(&self, row: usize) -> Scan<'_> {
        let range = row.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[row];
        Scan { access_points: &self.access_points[range.clone()], levels: &self.levels[range] }
    }

    pub fn iter(&self) -> impl Iterator<Item = Scan<'_>> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// Every reading, scan after scan.
    pub fn flat(&self) -> Scan<'_> {
        Scan { access_points: &self.access_points, levels: &self.levels }
    }

    /// For each of `width` access points, the rows that heard it and their levels.
    pub fn columns(&self, width: usize) -> Vec<Vec<(u32, f32)>> {
        let mut columns = vec![Vec::new(); width];
        for (row, scan) in (0..).zip(self.iter()) {
            scan.readings().for_each(|(column, level)| columns[column as usize].push((row, level)));
        }
        columns
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        rows.iter().map(|&row| self.get(row).readings()).collect()
    }

    /// The same scans with new values for [`Self::flat`]'s levels.
    pub fn with_levels(&self, levels: Vec<f32>) -> Self {
        self.converted(levels)
    }

    /// The same rows and columns, with values of another kind.
    pub fn converted<Other>(&self, values: Vec<f32>) -> SparseTable<Other> {
        assert_eq!(values.len(), self.levels.len());
        SparseTable {
            ends: self.ends.clone(),
            access_points: self.access_points.clone(),
            levels: values,
            kind: PhantomData,
        }
    }

    /// The same scans with each reading renumbered, changed or dropped.
    pub fn filter_map(&self, change: impl Fn(u32, f32) -> Option<(u32, f32)>) -> Self {
        self.iter()
            .map(|scan| scan.readings().filter_map(|(ap, level)| change(ap, level)))
            .collect()
    }
}

impl<Kind, R: IntoIterator<Item = (u32, f32)>> FromIterator<R> for SparseTable<Kind> {
    fn from_iter<T: IntoIterator<Item = R>>(scans: T) -> Self {
        let mut all = Self::default();
        let mut readings = Vec::new();
        for scan in scans {
            readings.extend(scan);
            all.push(&mut readings);
        }
        all
    }
}
