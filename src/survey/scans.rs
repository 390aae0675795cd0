//! Sparse storage: a scan holds only the access points that it heard.

/// Compressed rows. Within a scan, access points ascend and none repeats.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scans {
    ends: Vec<usize>,
    access_points: Vec<u32>,
    levels: Vec<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scan<'a> {
    pub access_points: &'a [u32],
    /// In dBm, unless the owner of the [`Scans`] says otherwise.
    pub levels: &'a [f32],
}

impl<'a> Scan<'a> {
    pub fn readings(self) -> impl Iterator<Item = (u32, f32)> + 'a {
        self.access_points.iter().copied().zip(self.levels.iter().copied())
    }

    pub fn len(self) -> usize {
        self.levels.len()
    }

    pub fn is_empty(self) -> bool {
        self.levels.is_empty()
    }
}

impl Scans {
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
        assert_eq!(levels.len(), self.levels.len());
        Self { ends: self.ends.clone(), access_points: self.access_points.clone(), levels }
    }

    /// The same scans with each reading renumbered, changed or dropped.
    pub fn filter_map(&self, change: impl Fn(u32, f32) -> Option<(u32, f32)>) -> Self {
        self.iter()
            .map(|scan| scan.readings().filter_map(|(ap, level)| change(ap, level)))
            .collect()
    }
}

impl<R: IntoIterator<Item = (u32, f32)>> FromIterator<R> for Scans {
    fn from_iter<T: IntoIterator<Item = R>>(scans: T) -> Self {
        let (mut all, mut readings) = (Self::default(), Vec::new());
        for scan in scans {
            readings.extend(scan);
            all.push(&mut readings);
        }
        all
    }
}
