//! Turns tokens into a [`Module`].

use super::lex::{self, Token};
use super::{Declared, Function, Initial, Instruction, Literal, Module, Operand, Space, Type, Variable};
use crate::failure::{Failure, Result, invalid};

pub fn parse(source: &str) -> Result<Module<'_>> {
    Parser { tokens: lex::tokens(source)?, at: 0, version: 0 }.module()
}

/// `ptxas` refuses a function or a variable with one of these names.
const RESERVED: [&str; 5] = ["_", "A7", "WARP_SZ", "function_name", "inlined_at"];

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    at: usize,
    /// The module's PTX version, times ten.
    version: u32,
}

fn space(directive: &str) -> Option<Space> {
    Space::named(directive.strip_prefix('.')?)
}

impl<'a> Parser<'a> {
    /// Empty at the end.
    fn peek(&self) -> &'a str {
        self.tokens.get(self.at).map_or("", |token| token.text)
    }

    fn line(&self) -> u32 {
        self.tokens.get(self.at).or(self.tokens.last()).map_or(1, |token| token.line)
    }

    fn expected(&self, what: &str) -> Box<Failure> {
        invalid!("line {}: expected {what}, found `{}`", self.line(), self.peek())
    }

    fn take<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let value = read(self.peek()).ok_or_else(|| self.expected(what))?;
        self.at += 1;
        Ok(value)
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Result {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn skip_past(&mut self, end: &str) -> Result {
        while !self.eat(end) {
            self.take(end, |text| (!text.is_empty()).then_some(()))?;
        }
        Ok(())
    }

    fn skip_line(&mut self) {
        let line = self.line();
        self.at += self.tokens[self.at..].iter().take_while(|token| token.line == line).count();
    }

    fn name(&mut self) -> Result<&'a str> {
        self.take("a name", |text| text.starts_with(|c: char| c.is_alphabetic() || "_$%".contains(c)).then_some(text))
    }

    /// The name of something that is being declared.
    fn new_name(&mut self) -> Result<&'a str> {
        if RESERVED.contains(&self.peek()) { Err(self.expected("a name that is not reserved")) } else { self.name() }
    }

    fn literal(&mut self) -> Result<Literal> {
        let negative = self.eat("-");
        Ok(match self.take("a number", lex::literal)? {
            Literal::Integer(value) if negative => Literal::Integer(value.wrapping_neg()),
            Literal::F32(bits) if negative => Literal::F32(bits ^ 1 << 31),
            Literal::F64(bits) if negative => Literal::F64(bits ^ 1 << 63),
            literal => literal,
        })
    }

    fn integer(&mut self) -> Result<u64> {
        if let Literal::Integer(value) = self.literal()? { Ok(value) } else { Err(self.expected("an integer")) }
    }

    fn offset(&mut self) -> Result<u64> {
        if self.eat("+") || self.peek() == "-" { self.integer() } else { Ok(0) }
    }

    fn ty(&mut self) -> Result<Type> {
        self.take("a type", |text| Type::named(text.strip_prefix('.')?))
    }

    /// Items between commas, up to and including `end`.
    fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn module(mut self) -> Result<Module<'a>> {
        let mut module = Module::default();
        self.expect(".version")?;
        module.version = self.take("a version", |text| text.replace('.', "").parse().ok())?;
        self.version = module.version;
        self.expect(".target")?;
        module.target = self.name()?;
        while self.eat(",") {
            self.name()?;
        }
        self.expect(".address_size")?;
        self.expect("64")?;
        while !self.peek().is_empty() {
            let external = self.eat(".extern");
            match self.peek() {
                ".visible" | ".weak" | ".common" => self.at += 1,
                ".file" => self.skip_line(),
                ".section" => self.skip_past("}")?,
                ".pragma" => self.skip_past(";")?,
                ".entry" | ".func" => {
                    let function = self.function()?;
                    match module.functions.iter_mut().find(|known| known.name == function.name) {
                        Some(known) if !known.is_defined => *known = function,
                        Some(_) if function.is_defined => return Err(invalid!("`{}` is defined twice", function.name)),
                        Some(_) => {}
                        None => module.functions.push(function),
                    }
                }
                _ => {
                    module.variables.push(Variable { external, ..self.variable()? });
                    self.expect(";")?;
                }
            }
        }
        Ok(module)
    }

    fn variable(&mut self) -> Result<Variable<'a>> {
        let state_space = self.take("a declaration", space)?;
        let align = if self.eat(".align") { Some(self.integer()?) } else { None };
        let lanes = if self.eat(".v2") { 2 } else { 1 } * if self.eat(".v4") { 4 } else { 1 };
        let element = self.ty()?;
        if self.eat(".ptr") {
            self.at += usize::from(space(self.peek()).is_some());
            if self.eat(".align") {
                self.integer()?;
            }
        }
        let name = self.new_name()?;
        let mut size = lanes * element.size() as u64;
        let align = align.unwrap_or(size);
        let mut is_open = false;
        while self.eat("[") {
            is_open = self.peek() == "]";
            size = size.saturating_mul(if is_open { 0 } else { self.integer()? });
            self.expect("]")?;
        }
        let initial = if self.eat("=") { self.initialiser()? } else { Vec::new() };
        let initialised = (initial.len() * element.size()) as u64;
        if is_open {
            size = initialised;
        }
        if !align.is_power_of_two() || align > 1 << 16 || initialised > size || size > u32::MAX.into() {
            return Err(invalid!("line {}: `{name}` has a bad alignment, size or initialiser", self.line()));
        }
        if !initial.is_empty() && !matches!(state_space, Space::Global | Space::Const) {
            return Err(invalid!("line {}: `{name}` is in a space that cannot be initialised", self.line()));
        }
        Ok(Variable { name, space: state_space, element, size, align, external: false, initial })
    }

    fn initialiser(&mut self) -> Result<Vec<Initial<'a>>> {
        if self.eat("{") {
            return Ok(self.list("}", Self::initialiser)?.into_iter().flatten().collect());
        }
        if self.peek() != "-" && lex::literal(self.peek()).is_none() {
            return Ok(vec![self.initial_address(0)?]);
        }
        Ok(vec![match self.literal()? {
            Literal::Integer(mask @ 1..) if self.eat("(") => {
                if self.version < 71 {
                    return Err(invalid!("line {}: a byte of an address needs PTX 7.1", self.line()));
                }
                let byte = self.initial_address(mask.trailing_zeros())?;
                self.expect(")")?;
                byte
            }
            literal => Initial::Literal(literal),
        }])
    }

    fn initial_address(&mut self, shift: u32) -> Result<Initial<'a>> {
        let mut name = self.name()?;
        let generic = name == "generic" && self.eat("(");
        if generic {
            name = self.name()?;
            self.expect(")")?;
        }
        Ok(Initial::Address { name, generic, offset: self.offset()?, shift })
    }

    fn params(&mut self) -> Result<Vec<Variable<'a>>> {
        if self.eat("(") { self.list(")", Self::variable) } else { Ok(Vec::new()) }
    }

    fn extent(&mut self) -> Result<[u32; 3]> {
        let mut extent = [self.integer()? as u32, 1, 1];
        for size in &mut extent[1..] {
            if self.eat(",") {
                *size = self.integer()? as u32;
            }
        }
        Ok(extent)
    }

    fn function(&mut self) -> Result<Function<'a>> {
        let is_entry = !self.eat(".func") && self.eat(".entry");
        let (results, name, params) = (self.params()?, self.new_name()?, self.params()?);
        let mut function = Function { name, is_entry, results, params, parents: vec![0], ..Function::default() };
        loop {
            if self.eat(".reqntid") {
                function.required_block = Some(self.extent()?);
            } else if self.eat(".maxntid") {
                function.max_block = Some(self.extent()?);
            } else if self.eat(".maxnreg") {
                function.max_registers = Some(self.integer()? as u32);
            } else if self.eat(".minnctapersm") {
                function.min_blocks = Some(self.integer()? as u32);
            } else if self.eat(".reqnctapercluster") {
                function.clusters.required = Some(self.extent()?);
            } else if self.eat(".maxclusterrank") {
                function.clusters.max_blocks = Some(self.integer()? as u32);
            } else if self.eat(".explicitcluster") {
                function.clusters.is_explicit = true;
            } else if self.eat(".pragma") {
                self.skip_past(";")?;
            } else if self.eat(";") {
                return Ok(function);
            } else if !self.eat(".noreturn") {
                self.expect("{")?;
                self.body(&mut function)?;
                return Ok(Function { is_defined: true, ..function });
            }
        }
    }

    fn body(&mut self, function: &mut Function<'a>) -> Result {
        let mut scope = 0;
        loop {
            let line = self.line();
            let mut declarations = Vec::new();
            if self.eat("{") {
                function.parents.push(scope);
                scope = function.parents.len() - 1;
            } else if self.eat("}") {
                if scope == 0 {
                    return Ok(());
                }
                scope = function.parents[scope];
            } else if self.peek() == ".loc" {
                self.skip_line();
            } else if self.eat(".pragma") {
                self.skip_past(";")?;
            } else if self.eat(".reg") {
                let ty = self.ty()?;
                declarations = self.list(";", |parser| parser.register(ty))?;
            } else if self.peek().starts_with('.') {
                let variable = self.variable()?;
                self.expect(";")?;
                declarations.push((variable.name, Declared::Variable(variable)));
            } else if self.tokens.get(self.at + 1).is_some_and(|token| token.text == ":") {
                declarations.push(self.label(function.body.len())?);
            } else if !self.eat(";") {
                function.body.push(self.instruction(scope)?);
            }
            for (name, declared) in declarations {
                if function.names.insert((scope, name), declared).is_some() {
                    return Err(invalid!("line {line}: `{name}` is declared twice"));
                }
            }
        }
    }

    fn register(&mut self, ty: Type) -> Result<(&'a str, Declared<'a>)> {
        let name = self.name()?;
        if !self.eat("<") {
            return Ok((name, Declared::Register(ty)));
        }
        let count = self.integer()?;
        self.expect(">")?;
        Ok((name, Declared::Registers(ty, count)))
    }

    fn label(&mut self, index: usize) -> Result<(&'a str, Declared<'a>)> {
        let name = self.name()?;
        self.expect(":")?;
        let declared = if self.eat(".branchtargets") {
            Declared::BranchTargets(self.list(";", Self::name)?)
        } else if self.eat(".callprototype") || self.eat(".calltargets") {
            self.skip_past(";")?;
            Declared::Prototype
        } else {
            Declared::Label(index)
        };
        Ok((name, declared))
    }

    fn instruction(&mut self, scope: usize) -> Result<Instruction<'a>> {
        let line = self.line();
        let mut guard = None;
        if self.eat("@") {
            let wanted = !self.eat("!");
            guard = Some((self.name()?, wanted));
        }
        Ok(Instruction { line, scope, guard, opcode: self.name()?, operands: self.list(";", Self::operand)? })
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        Ok(if self.eat("{") {
            Operand::List(self.list("}", Self::operand)?)
        } else if self.eat("(") {
            Operand::List(self.list(")", Self::operand)?)
        } else if self.eat("[") {
            let inner = Box::new(self.operand()?);
            let operand = if self.eat(",") {
                self.expect("{")?;
                Operand::Tile(inner, self.list("}", Self::operand)?)
            } else {
                Operand::Address(inner)
            };
            self.expect("]")?;
            operand
        } else if self.eat("!") {
            Operand::Not(self.name()?)
        } else if self.peek() == "-" || lex::literal(self.peek()).is_some() {
            Operand::Literal(self.literal()?)
        } else {
            let first = Operand::Name(self.name()?, self.offset()?);
            if self.eat("|") { Operand::List(vec![first, Operand::Name(self.name()?, 0)]) } else { first }
        })
    }
}
