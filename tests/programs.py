"""Builds IR kernels for tests, by hand or at random."""

import random

from glassgpu.ir import interface
from glassgpu.ir.builder import Builder, constant
from glassgpu.ir.interface import Parameter, Signature
from glassgpu.ir.operations import Width
from glassgpu.ir.program import Allocation, Function, Module, Value, Variable


def new_kernel(arrays):
    """Returns the module, a builder, the arrays' addresses and the thread's number in the grid."""
    parameters = tuple(Parameter(f"a{n}", "pointer", interface.FIRST_PARAMETER + 8 * n) for n in range(arrays))
    function = Function("test", signature=Signature("test", parameters))
    code = Builder(function)
    addresses = [code.emit("pack", *code.emit_all("ld.const.b64", 0, offset=p.offset)) for p in parameters]
    size = code.emit("ld.const.b32", 0, offset=interface.BLOCK_SIZE)
    thread = code.emit("mad.i32", code.emit("s2r.ctaid.x"), size, code.emit("s2r.tid.x"))
    return Module({"test": function}), code, addresses, thread


WORDS = 8  # that each thread of a random program leaves in its array
_BINARY = ("add", "sub", "mul", "and", "or", "xor", "shl")
_SIGNED = ("min", "max", "div", "rem", "mulhi", "shr")
_TESTS = ("eq", "ne", "lt", "le", "gt", "ge")
_NUMBERS = (0, 1, 2, 3, 7, 8, 10, 31, 32, 33, 255, 1000, -1, -5, 1 << 31, 0x9E3779B1)


class RandomProgram:
    """Race-free, with nested divergent branches and loops, breaks, early exits, calls, local arrays and atomics.

    A structured one also has ballots, whose results show which lanes were together. The others have gotos instead.
    Its arrays are each thread's words, which it reads first, and a counter.
    """

    def __init__(self, seed, structured):
        self.random, self.structured = random.Random(seed), structured
        self.module, self.code, (words, self.counter), thread = new_kernel(2)
        self.module.has_subgroups = structured
        self.own = self.code.emit("madwide.u32", thread, 4 * WORDS, words)
        self.callees, self.loops, self.labels = [], [], []
        kernel = self.code, self.own, self.counter
        for number in range(self.random.randrange(3)):
            self.write_function(number)
        self.code, self.own, self.counter = kernel
        self.begin(
            [
                self.code.emit("ld.global.b32", self.own, offset=4 * (n % WORDS))
                for n in range(self.random.choice((4, 8, 20)))
            ]
        )
        self.exchange(thread)
        self.statements(0, 6)
        self.leave()

    def write_function(self, number):
        count = self.random.choice((2, 11))
        function = Function(f"f{number}", parameters=[Value(Width.WORD) for _ in range(count)], pointer=number + 1)
        self.code, self.own = Builder(function), None
        self.begin(function.parameters)
        self.statements(2, 3)
        self.leave()
        self.module.functions[function.name] = function
        self.callees.append(function)

    def begin(self, values):
        code = self.code
        self.variables, self.fuel, self.labels = [Variable(Width.WORD) for _ in values], Variable(Width.WORD), []
        self.flags = [Variable(Width.PREDICATE) for _ in range(self.random.choice((1, 9)))]
        for variable, value in zip(self.variables, values, strict=True):
            code.assign(variable, value)
        for flag in self.flags:
            code.assign(flag, code.emit("setp.lt.s32", self.word(), self.word()))
        code.function.locals["array"] = Allocation(16, 16)
        code.emit_all("st.local.b128", code.emit("address.local", symbol="array"), *(self.word() for _ in range(4)))

    def exchange(self, thread):
        """Through shared memory, with the thread at the other end of the block."""
        code = self.code
        self.module.shared["words"] = Allocation(4 * 128, 4)
        base, own = code.emit("address.shared", symbol="words"), code.emit("s2r.tid.x")
        other = code.emit("sub.i32", code.emit("ld.const.b32", 0, offset=interface.BLOCK_SIZE), own)
        code.emit_all("st.shared.b32", code.emit("mad.i32", own, 4, base), code.emit("add.i32", thread, self.word()))
        code.emit_all("bar.sync", 0, 0)
        code.assign(self.variables[0], code.emit("ld.shared.b32", code.emit("mad.i32", other, 4, base), offset=-4))

    def leave(self):
        code = self.code
        for flag in self.flags:
            code.assign(self.variables[0], code.emit("mad.i32", self.variables[0], 3, code.emit("sel.i32", 1, 0, flag)))
        if self.own is None:
            return code.ret(self.variables)
        for first in range(0, len(self.variables), 4):
            old = code.emit_all("ld.global.b128", self.own, offset=4 * (first % WORDS))
            new = [code.emit("add.i32", a, b) for a, b in zip(old, self.variables[first:], strict=False)]
            code.emit_all("st.global.b128", self.own, *new, offset=4 * (first % WORDS))
        code.exit()

    def word(self):
        return self.random.choice(self.variables)

    def operand(self, bits):
        if self.random.random() < 0.3:
            return constant(f"i{bits}", self.random.choice(_NUMBERS))
        if bits == 32:
            return self.word() if self.random.random() < 0.7 else self.expression()
        kind = self.random.choice(("sext", "zext", "pack"))
        return self.code.emit(kind, *(self.word() for _ in range(1 + (kind == "pack"))))

    def expression(self):
        code, choose, kind = self.code, self.random.choice, self.random.random()
        if kind < 0.1:
            return code.emit("sel.i32", self.operand(32), self.operand(32), self.condition())
        if kind < 0.2:
            return code.emit(choose(("neg.i32", "not.i32", "abs.s32", "popc.i32")), self.operand(32))
        if kind < 0.3:  # small whole numbers, so that fusing changes nothing
            a, b, c = (code.emit("cvt.f32.s32", code.emit("shr.s32", self.word(), 24)) for _ in range(3))
            product = code.emit("mul.f32", code.emit(choose(("neg.f32", "abs.f32")), a), choose((b, 3.0)))
            return code.emit("cvt.s32.f32", code.emit("add.f32", code.emit(choose(("neg.f32", "abs.f32")), product), c))
        bits = 64 if kind < 0.42 else 32
        family = choose(_BINARY * 3 + _SIGNED)
        name = f"{family}.{choose('su') if family in _SIGNED else 'i'}{bits}"
        result = code.emit(name, self.operand(bits), self.operand(32 if family in ("shl", "shr") else bits))
        return code.emit("add.i32", code.emit(choose(("lo", "hi")), result) if bits == 64 else result, self.word())

    def condition(self):
        code, choose, kind = self.code, self.random.choice, self.random.random()
        if kind < 0.15:
            return code.emit("mov.pred", choose(self.flags))
        if kind < 0.25:
            return code.emit(
                choose(("and.pred", "or.pred", "xor.pred")), self.condition(), code.emit("not.pred", self.condition())
            )
        if kind < 0.35:  # the same in every lane
            return code.emit("setp.eq.u32", code.emit("and.i32", code.emit("s2r.ctaid.x"), 1), 0)
        if kind < 0.45:
            return code.emit(f"setp.{choose(_TESTS)}.{choose('su')}64", self.operand(64), self.operand(64))
        return code.emit(f"setp.{choose(_TESTS)}.u32", code.emit("and.i32", self.word(), 3), choose((1, 2)))

    def statements(self, depth, most=3):
        simple = [self.assign] * 4 + [self.set_flag, self.use_array, self.count, self.call]
        nested = [self.choice] * 3 + [self.loop] * 2 + [self.escape] * 2
        for _ in range(self.random.randint(1, most)):
            extra = [self.ballot] * 3 if self.structured else [self.label, self.goto]
            self.random.choice(simple + extra + nested * (depth < 4))(depth + 1)

    def assign(self, depth):
        self.code.assign(self.word(), self.expression() if self.random.random() < 0.8 else self.word())

    def set_flag(self, depth):
        self.code.assign(self.random.choice(self.flags), self.condition())

    def ballot(self, depth):
        half = self.random.choice(("vote.ballot", "vote.ballot.lo", "vote.ballot.hi"))
        target = self.word()
        self.code.assign(target, self.code.emit("mad.i32", target, 5, self.code.emit(half, 1)))

    def use_array(self, depth):
        code = self.code
        base = code.emit("address.local", symbol="array")
        first, second = (code.emit("add.i32", base, code.emit("and.i32", self.word(), 12)) for _ in range(2))
        code.emit_all(self.random.choice(("st.local.b32", "st.local.u8")), first, self.word())
        code.assign(self.word(), code.emit(self.random.choice(("ld.local.b32", "ld.local.s16")), second))

    def count(self, depth):
        if self.own is not None:
            self.code.emit("atom.global.add.i32", self.counter, self.word())
            old = self.code.emit("atom.global.xor.i32", self.own, self.word())
            if self.random.random() < 0.5 and not self.structured:
                self.code.assign(self.word(), old)

    def call(self, depth):
        if not self.callees:
            return
        callee = self.random.choice(self.callees)
        count, target = len(callee.parameters), callee.name
        if self.own is not None and self.random.random() < 0.5:
            twin = self.random.choice([f for f in self.callees if len(f.parameters) == count])
            target = self.code.emit("sel.i32", callee.pointer, twin.pointer, self.condition())
        results = self.code.call(target, [self.operand(32) for _ in range(count)], count)
        self.code.assign(self.word(), self.code.emit("xor.i32", results[0], results[-1]))

    def place(self, block):
        """Keeps the blocks in the order in which they are written."""
        blocks = self.code.function.blocks
        blocks.append(blocks.pop(blocks.index(block)))
        self.code.block = block

    def choice(self, depth):
        code = self.code
        sides, join = [code.new_block(), code.new_block()], code.new_block()
        code.branch(self.condition(), *sides)
        for side in sides:
            self.place(side)
            if self.random.random() < 0.8:
                self.statements(depth)
            code.jump(join)
        self.place(join)

    def loop(self, depth):
        code, count = self.code, Variable(Width.WORD)
        body, latch, end = code.new_block(), code.new_block(), code.new_block()
        code.assign(count, code.emit("and.i32", self.operand(32), 3))
        code.jump(body)
        self.place(body)
        self.loops.append((latch, end))
        self.statements(depth)
        self.loops.pop()
        code.jump(latch)
        self.place(latch)
        code.assign(count, code.emit("add.i32", count, -1))
        code.branch(code.emit("setp.ge.s32", count, 0), body, end)
        self.place(end)

    def escape(self, depth):
        """A break or a continue of any loop around, or a return."""
        code = self.code
        out, on = code.new_block(), code.new_block()
        code.branch(code.emit("and.pred", self.condition(), self.condition()), out, on)
        self.place(out)
        if self.random.random() < 0.5:
            self.assign(depth)
        if self.loops and self.random.random() < 0.8:
            code.jump(self.random.choice(self.random.choice(self.loops)))
        else:
            self.leave()
        self.place(on)

    def label(self, depth):
        self.labels.append(self.code.new_block())
        self.code.jump(self.labels[-1])
        self.place(self.labels[-1])

    def goto(self, depth):
        if self.labels:
            code, on = self.code, self.code.new_block()
            code.assign(self.fuel, code.emit("add.i32", self.fuel, 1))
            may_go = code.emit("and.pred", self.condition(), code.emit("setp.lt.u32", self.fuel, 4))
            code.branch(may_go, self.random.choice(self.labels), on)
            self.place(on)
