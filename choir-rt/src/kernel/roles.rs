//! What each byte of a type is for; see [`choir_abi::roles`].

use choir_abi::roles::{DATA, DESCRIBED, PADDING, REST_OF_ENUM};

/// The roles of a type's first bytes. Those past its end mean nothing.
pub struct Roles(pub(super) [u8; DESCRIBED]);

impl Roles {
    pub const DATA: Self = Self([DATA; DESCRIBED]);
    /// A struct, before its fields are added.
    pub const PADDING: Self = Self([PADDING; DESCRIBED]);

    /// The roles in `T`, an enum with a variant that has no fields.
    pub const fn of_enum<T>() -> Self {
        if size_of::<T>() > DESCRIBED {
            return Self::DATA;
        }
        Self([REST_OF_ENUM; DESCRIBED]).with_field::<u8>(0, &Self::DATA).with_field::<u8>(size_of::<T>(), &Self::DATA)
    }

    /// Adds a field of type `T`.
    pub const fn with_field<T>(mut self, offset: usize, field: &Self) -> Self {
        let mut at = 0;
        while at < size_of::<T>() && offset + at < DESCRIBED {
            self.0[offset + at] = field.0[at];
            at += 1;
        }
        self
    }

    /// The roles in an array of `T`, which has these.
    pub(super) const fn repeated<T>(&self, count: usize) -> Self {
        let mut all = Self::DATA;
        let mut offset = 0;
        while offset < count * size_of::<T>() && offset < DESCRIBED {
            all = all.with_field::<T>(offset, self);
            offset += size_of::<T>();
        }
        all
    }
}
