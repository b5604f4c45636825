//! The formats of the memory. All reading of an older one is here.

mod folders;

use taskloom_database::{Migration, Schema};

pub(super) static SCHEMA: Schema = Schema {
    name: "memory",
    secure_delete: true,
    migrations: &[
        Migration {
            sqlite: include_str!("1.sqlite.sql"),
            postgres: include_str!("1.postgres.sql"),
            convert: None,
        },
        Migration {
            sqlite: include_str!("2.sqlite.sql"),
            postgres: include_str!("2.postgres.sql"),
            convert: Some(super::vectors::derive_signs),
        },
        Migration {
            sqlite: include_str!("3.sqlite.sql"),
            postgres: include_str!("3.postgres.sql"),
            convert: None,
        },
    ],
};
