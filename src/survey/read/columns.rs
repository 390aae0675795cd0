//! Which column of a table is what.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};

use super::{
    Collector, FileNotes, Guidance,
    cell::{self, LabelCells, quoted},
    content::{Content, content, level_like},
    roles,
    table::{Row, Table},
};
use crate::survey::{ColumnIdentity, Role, address_key};

const LONG_TABLE_ROLES: [Role; 4] = [Role::Address, Role::Network, Role::Level, Role::LastSeen];

#[derive(Default)]
pub struct Columns {
    pub access_points: Vec<usize>,
    pub roles: BTreeMap<Role, usize>,
    /// Those that the user said to ignore.
    pub ignored: Vec<usize>,
    /// The user's `--column` names that this table has.
    pub stated: Vec<String>,
}

impl Columns {
    /// Every column is an access point, as in a file of levels with its labels beside it.
    pub fn all_levels(table: &Table) -> Result<Self> {
        Self { access_points: (0..table.width).collect(), ..Self::default() }.checked(table)
    }

    /// The label columns alone.
    pub fn labels(table: &Table, guidance: Guidance) -> Result<Self> {
        let mut columns = Self::default();
        columns.assign_by_name(table, guidance)?;
        Ok(columns)
    }

    pub fn find(table: &Table, guidance: Guidance) -> Result<Self> {
        let mut columns = Self::default();
        if table.header.is_none()
            && guidance.conventions.columns.is_empty()
            && guidance.hints.identity == (ColumnIdentity::Positional { count: table.width })
        {
            return Self::all_levels(table);
        }
        let mut open = columns.assign_by_name(table, guidance)?;
        // A wide table may also say which network the phone was connected to.
        let named =
            open.iter().filter(|&&column| guidance.knows(&table.column_name(column))).count();
        if named < 2 && table.header.is_some() {
            columns.complete_long_table(table, &open, guidance);
        }
        if !columns.is_long() || named >= 2 {
            columns.give_up_long_table_roles(table, &mut open, guidance)?;
            match &table.header {
                Some(names) => columns.add_named_access_points(table, names, &open, guidance),
                None => columns.add_headerless(table, &open, guidance)?,
            }
            columns.access_points.sort_unstable();
            ensure!(
                !columns.access_points.is_empty(),
                "no access point columns: none is named like an address or holds levels in dBm, \
                 such as -67; name them with --column NAME=access-point, or for a long table \
                 --column NAME=address and --column NAME=level; for levels with no minus sign, \
                 say --unsigned-levels"
            );
            if let [only] = columns.access_points[..] {
                let name = table.column_name(only);
                ensure!(
                    guidance.knows(&name)
                        || guidance.conventions.role_of(&name).is_some()
                        || table.header.is_none(),
                    "{} is the only column of levels, as in a long table; say which column names \
                     the access points with --column NAME=address, or else --column {name}=access-point",
                    quoted(&name)
                );
            }
        }
        columns.checked(table)
    }

    pub fn is_long(&self) -> bool {
        self.roles.contains_key(&Role::Address)
            && self.roles.contains_key(&Role::Level)
            && self.access_points.is_empty()
    }

    /// Tells the collector which of the user's names are here, and how to read the times.
    pub fn announce(&self, table: &Table, collector: &mut Collector) {
        self.stated.iter().for_each(|name| collector.use_column(name));
        if let Some(&column) = self.roles.get(&Role::Time) {
            collector.timeline.set_time_column(&table.column_name(column), table.decimal);
        }
        if let Some(&column) = self.roles.get(&Role::LastSeen) {
            collector.timeline.freshness.set_column(&table.column_name(column), table.decimal);
        }
    }

    pub fn fill_label(
        &self,
        table: &Table,
        row: &Row,
        label: &mut LabelCells,
        names: &mut Collector,
    ) -> Result<()> {
        for (&role, &column) in &self.roles {
            let set = cell::text(row.cell(column)).and_then(|text| {
                label.set(role, text, table.decimal, &mut |name| names.name(name))
            });
            set.with_context(|| table.place_of(row, column))?;
        }
        Ok(())
    }

    pub fn notes(&self, table: &Table, layout: &str) -> FileNotes {
        let is_used = |column: &usize| {
            self.access_points.binary_search(column).is_ok()
                || self.roles.values().any(|used| used == column)
        };
        FileNotes {
            roles: self
                .roles
                .iter()
                .map(|(&role, &column)| (role, table.column_name(column)))
                .collect(),
            ignored_columns: (0..table.width)
                .filter(|c| !is_used(c))
                .map(|c| table.column_name(c))
                .collect(),
            skipped_rows: table.skipped_rows,
            ..FileNotes::new(layout)
        }
    }

    /// Applies the user's word and then the usual names. Returns the columns still unexplained.
    fn assign_by_name(&mut self, table: &Table, guidance: Guidance) -> Result<Vec<usize>> {
        let stated = self.stated_roles(table, guidance)?;
        for (&column, &role) in &stated {
            match role {
                Role::AccessPoint => self.access_points.push(column),
                Role::Ignore => self.ignored.push(column),
                _ => ensure!(
                    self.roles.insert(role, column).is_none(),
                    "two columns are given the role {role}"
                ),
            }
        }
        let unstated = (0..table.width).filter(|column| !stated.contains_key(column));
        let Some(names) = &table.header else { return Ok(unstated.collect()) };

        let mut guesses = Vec::new();
        let mut open = Vec::new();
        for column in unstated {
            match roles::role_of(&names[column]) {
                Some((role, rank)) => guesses.push((rank, role, column)),
                None => open.push(column),
            }
        }
        // Beside a plain `x`, `gps_lon` and `ref_z` are something else.
        let is_plain_x = |&(rank, role, _): &(usize, Role, usize)| {
            role == Role::X && rank < roles::FIRST_QUALIFIED_RANK
        };
        if guesses.iter().any(is_plain_x) {
            guesses.retain(|&(rank, ..)| rank < roles::FIRST_QUALIFIED_RANK);
        }
        self.keep_one_pair(&mut guesses, names, guidance)?;
        guesses.sort_unstable();
        let has =
            |role| self.roles.contains_key(&role) || guesses.iter().any(|guess| guess.1 == role);
        let level_is_signal = !has(Role::Level);
        for (index, &(rank, role, column)) in guesses.iter().enumerate() {
            ensure!(
                index == 0 || guesses[index - 1].0 != rank,
                "line {}, column {}: a second column is called {}; remove or rename one",
                table.header_line,
                column + 1,
                quoted(&names[column])
            );
            let is_signal = level_is_signal
                && roles::is_level(&names[column])
                && content(table, column, guidance) == Content::Levels;
            self.roles.entry(if is_signal { Role::Level } else { role }).or_insert(column);
        }
        // With nothing finer, the date is the time.
        if !self.roles.contains_key(&Role::Time)
            && let Some(column) = self.roles.remove(&Role::Date)
        {
            self.roles.insert(Role::Time, column);
        }
        Ok(open)
    }

    /// x and y must both be longitude and latitude, or both not.
    fn keep_one_pair(
        &self,
        guesses: &mut Vec<(usize, Role, usize)>,
        names: &[String],
        guidance: Guidance,
    ) -> Result<()> {
        let is_axis = |role| matches!(role, Role::X | Role::Y);
        let axes = |geographic| {
            guesses.iter().filter(move |guess| {
                is_axis(guess.1) && roles::is_geographic(&names[guess.2]) == geographic
            })
        };
        let is_complete = |geographic| {
            [Role::X, Role::Y].iter().all(|&role| axes(geographic).any(|guess| guess.1 == role))
        };
        let stated = self
            .roles
            .iter()
            .find(|(role, _)| is_axis(**role))
            .map(|(_, &column)| roles::is_geographic(&names[column]));
        let geographic = match (stated, is_complete(true), is_complete(false)) {
            (Some(geographic), ..) if axes(geographic).next().is_some() => geographic,
            (None, true, true) => guidance.hints.degrees.context(
                "there are two pairs of coordinates; say which to use, as in --column x=x or --column longitude=x",
            )?,
            (None, geographic, plane) if geographic || plane => geographic,
            _ => return Ok(()),
        };
        guesses.retain(|guess| {
            !is_axis(guess.1) || roles::is_geographic(&names[guess.2]) == geographic
        });
        Ok(())
    }

    /// Where a name shows only the address or only the level column, finds the other by content.
    fn complete_long_table(&mut self, table: &Table, open: &[usize], guidance: Guidance) {
        if !self.roles.keys().any(|role| LONG_TABLE_ROLES.contains(role) && *role != Role::LastSeen)
        {
            return;
        }
        let holding = |wanted: Content| -> Vec<usize> {
            open.iter()
                .copied()
                .filter(|&column| content(table, column, guidance) == wanted)
                .collect()
        };
        let levels = holding(Content::Levels);
        if !self.roles.contains_key(&Role::Address) {
            let network = self.roles.get(&Role::Network).copied();
            // Many access points share one network name, so any address is better.
            let address =
                match (&holding(Content::Addresses)[..], network, &holding(Content::Text)[..]) {
                    (&[column], ..) | (&[], Some(column), _) => Some(column),
                    (&[], None, &[column]) if levels.is_empty() => Some(column),
                    _ => None,
                };
            self.roles.extend(address.map(|column| (Role::Address, column)));
        }
        if let [column] = levels[..]
            && !guidance.knows(&table.column_name(column))
        {
            self.roles.entry(Role::Level).or_insert(column);
        }
    }

    /// In a wide table, a column called "rssi" or "beacon" may be an access point.
    fn give_up_long_table_roles(
        &mut self,
        table: &Table,
        open: &mut Vec<usize>,
        guidance: Guidance,
    ) -> Result<()> {
        for role in LONG_TABLE_ROLES {
            let Some(column) = self.roles.remove(&role) else { continue };
            ensure!(
                !guidance.conventions.columns.values().any(|&stated| stated == role),
                "{} cannot take the role {role}: that is for long tables, which have an address \
                 column, a level column and no column for each access point",
                quoted(&table.column_name(column))
            );
            if !open.contains(&column) {
                open.push(column);
            }
        }
        open.sort_unstable();
        Ok(())
    }

    fn add_named_access_points(
        &mut self,
        table: &Table,
        names: &[String],
        open: &[usize],
        guidance: Guidance,
    ) {
        let (named, mut others): (Vec<usize>, Vec<usize>) = open
            .iter()
            .filter(|&&column| !names[column].is_empty())
            .partition(|&&column| guidance.knows(&names[column]));
        others.retain(|&column| !roles::has_an_axis(&names[column]));
        // Beside a block of addresses, a stray column of negative numbers is some other sensor.
        let levels = others
            .iter()
            .filter(|&&column| content(table, column, guidance) == Content::Levels)
            .count();
        if levels > 0 && levels >= named.len() {
            self.access_points.extend(level_like(table, &others, guidance));
        }
        self.access_points.extend(named);
    }

    fn add_headerless(&mut self, table: &Table, open: &[usize], guidance: Guidance) -> Result<()> {
        let levels = level_like(table, open, guidance);
        let others: Vec<usize> =
            open.iter().copied().filter(|column| levels.binary_search(column).is_err()).collect();
        self.access_points.extend(levels);
        let is_class = |column: usize| {
            table.prefix().all(|row| {
                table
                    .decimal
                    .parse(row.peek(column))
                    .ok()
                    .flatten()
                    .is_none_or(|n| n.fract() == 0.0)
            })
        };
        match others[..] {
            _ if self.access_points.is_empty() => {}
            [] => {}
            [column]
                if self.roles.is_empty()
                    && is_class(column)
                    && [0, table.width - 1].contains(&column) =>
            {
                self.roles.insert(Role::Room, column);
            }
            [first, ..] => bail!(
                "there is no header, and {} column(s) from column {n} on hold no levels in dBm; say what \
                 each is, as in --column {n}=x (or y, floor, building, room, ignore)",
                others.len(),
                n = first + 1
            ),
        }
        Ok(())
    }

    fn checked(self, table: &Table) -> Result<Self> {
        let mut seen = HashMap::new();
        for &column in &self.access_points {
            let name = table.column_name(column);
            if let Some(first) = seen.insert(address_key(&name), column) {
                bail!(
                    "line {}, column {}: access point {} is repeated from column {}; remove or rename one",
                    table.header_line,
                    column + 1,
                    quoted(&name),
                    first + 1
                );
            }
        }
        let has = |role| self.roles.contains_key(&role);
        ensure!(
            has(Role::X) == has(Role::Y),
            "there is a column for only one of x and y; name the other, as in --column NAME=y"
        );
        Ok(self)
    }

    /// The roles that the user gave, now or in training.
    fn stated_roles(&mut self, table: &Table, guidance: Guidance) -> Result<BTreeMap<usize, Role>> {
        let find = |wanted: &str| {
            let by_number = || {
                wanted.parse::<usize>().ok()?.checked_sub(1).filter(|&column| column < table.width)
            };
            table.column_called(wanted).or_else(by_number)
        };
        let given_now = &guidance.conventions.columns;
        let mut stated = BTreeMap::new();
        for (name, role) in &guidance.hints.columns {
            // A number counted the columns of the training file, and a plain table has others.
            let names_it = table.column_called(&role.to_string()).is_some();
            let is_laid_out_otherwise = table.header.is_some()
                && (names_it || guidance.hints.identity != ColumnIdentity::Named);
            let column = if is_laid_out_otherwise { table.column_called(name) } else { find(name) };
            if let Some(column) = column.filter(|_| !given_now.values().any(|given| given == role))
            {
                stated.insert(column, *role);
            }
        }
        for (name, &role) in given_now {
            match find(name) {
                Some(column) => {
                    stated.insert(column, role);
                    self.stated.push(name.clone());
                }
                // Another file may have it, and it is an error if none does.
                None if role == Role::Ignore || guidance.spans_two_tables => {}
                None => bail!("there is no column {} to take the role {role}", quoted(name)),
            }
        }
        Ok(stated)
    }
}
