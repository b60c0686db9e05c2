//! Loaded code.

use super::{Driver, Handle};
use crate::failure::{Result, refusal};
use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

/// The address and the size of each variable.
pub type Variables = HashMap<String, (u64, u64)>;

pub struct Module {
    pub context: Handle,
    variables: Variables,
    /// They are released with the module.
    allocations: Vec<u64>,
    functions: Vec<Handle>,
}

pub struct Function {
    pub context: Handle,
    pub name: String,
    /// The vendor's own form of a kernel.
    pub program: Arc<dyn Any + Send + Sync>,
    pub max_dynamic_shared: u64,
}

impl Function {
    pub fn program<P: Any + Send + Sync>(&self) -> Arc<P> {
        self.program.clone().downcast().expect("a library has one kind of program")
    }
}

impl Driver {
    pub fn add_module(
        &mut self,
        functions: Vec<Function>,
        allocations: Vec<u64>,
        variables: Variables,
    ) -> Result<Handle> {
        let context = self.current()?.context;
        let mut module = Module { context, variables, allocations, functions: Vec::new() };
        for function in functions {
            let handle = self.new_handle();
            self.functions.0.insert(handle, function);
            module.functions.push(handle);
        }
        let handle = self.new_handle();
        self.modules.0.insert(handle, module);
        Ok(handle)
    }

    /// A module of the current context.
    fn own_module(&mut self, handle: Handle) -> Result<&mut Module> {
        let context = self.modules.get(handle)?.context;
        self.require_current(context, "module")?;
        self.modules.get(handle)
    }

    /// A function of the current context, and its device.
    pub fn own_function(&mut self, handle: Handle) -> Result<(&mut Function, usize)> {
        let context = self.functions.get(handle)?.context;
        let device = self.require_current(context, "function")?.device;
        Ok((self.functions.get(handle)?, device))
    }

    pub fn find_function(&mut self, module: Handle, name: &str) -> Result<Handle> {
        let functions = self.own_module(module)?.functions.clone();
        let found = functions.into_iter().find(|handle| self.functions.0[handle].name == name);
        found.ok_or_else(|| refusal!(NOT_FOUND, "the module has no kernel `{name}`"))
    }

    /// Its address and its size.
    pub fn find_variable(&mut self, module: Handle, name: &str) -> Result<(u64, u64)> {
        let found = self.own_module(module)?.variables.get(name).copied();
        found.ok_or_else(|| refusal!(NOT_FOUND, "the module has no variable `{name}`"))
    }

    pub fn unload_module(&mut self, handle: Handle) -> Result {
        let context = self.own_module(handle)?.context;
        self.drain(Some(context));
        let module = self.modules.0.remove(&handle).expect("it was just looked up");
        module.allocations.into_iter().for_each(|start| self.memory.release(start));
        module.functions.into_iter().try_for_each(|function| self.functions.remove(function))
    }
}
