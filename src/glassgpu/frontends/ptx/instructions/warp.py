"""Instructions through which threads work together: shuffles, votes, matches, reductions and barriers."""

from glassgpu.frontends.ptx.emitter import Emitter
from glassgpu.frontends.ptx.instructions.table import handles
from glassgpu.frontends.ptx.special import lane_in_warp
from glassgpu.frontends.ptx.syntax import B32, PRED, U32, Statement, Type
from glassgpu.ir.builder import TRUE, ZERO, constant
from glassgpu.ir.program import Operand

_EVERY_LANE = constant("i32", -1)


def _meet(ir: Emitter, ptx: Statement, *types: Type) -> list[Operand]:
    """Waits for the members. Returns the sources and then the member mask, which is full without .sync."""
    if not (ptx.take("sync") if ptx.opcode in ("shfl", "vote") else ptx.need("sync")):
        return [*ir.sources(ptx, *types), _EVERY_LANE]
    sources = ir.sources(ptx, *types, B32)
    ir.emit_all("warpsync.same", sources[-1])
    return sources


def _among(ir: Emitter, lanes: Operand, members: Operand) -> Operand:
    return lanes if members == _EVERY_LANE else ir.emit("and.i32", lanes, members)


def _ballot(ir: Emitter, vote: Operand, members: Operand) -> Operand:
    return _among(ir, ir.emit("vote.ballot", vote), members)


@handles("shfl", ["b32"])
def _shuffle(ir: Emitter, ptx: Statement, t: Type) -> None:
    *sources, _ = _meet(ir, ptx, t, t, t)
    value, in_range = ir.emit_all(f"shfl.{ptx.need('up', 'down', 'bfly', 'idx')}", *sources)
    ir.result_pair(ptx, value, t, in_range)


def _any(ir: Emitter, vote: Operand, members: Operand) -> Operand:
    if members == _EVERY_LANE and ir.globals.wave_width <= 32:
        return ir.emit("vote.any", vote)
    return ir.emit("setp.ne.u32", _ballot(ir, vote, members), 0)


def _all(ir: Emitter, vote: Operand, members: Operand) -> Operand:
    if members == _EVERY_LANE and ir.globals.wave_width <= 32:
        return ir.emit("vote.all", vote)
    return ir.emit("setp.eq.u32", _ballot(ir, ir.emit("not.pred", vote), members), 0)


def _uniform(ir: Emitter, vote: Operand, members: Operand) -> Operand:
    return ir.emit("or.pred", _all(ir, vote, members), ir.emit("not.pred", _any(ir, vote, members)))


@handles("vote", ("pred", "b32"))
def _vote(ir: Emitter, ptx: Statement, t: Type) -> None:
    modes = {"any": _any, "all": _all, "uni": _uniform} if t is PRED else {"ballot": _ballot}
    ir.result(ptx, modes[ptx.need(*modes)](ir, *_meet(ir, ptx, PRED)), t)


@handles("activemask", ["b32"])
def _active_mask(ir: Emitter, ptx: Statement, t: Type) -> None:
    ptx.expect(1)
    ir.result(ptx, ir.emit("vote.ballot", TRUE), t)


@handles("match", ("b32", "b64"))
def _match(ir: Emitter, ptx: Statement, t: Type) -> None:
    value, members = _meet(ir, ptx, t)
    peers = members
    for word in ir.halves(value):
        peers = _among(ir, ir.emit("match.any", word), peers)
    if ptx.need("any", "all") == "any":
        return ir.result(ptx, peers, B32)
    agree = ir.emit("setp.eq.u32", peers, _ballot(ir, TRUE, members))
    ir.result_pair(ptx, ir.select(agree, peers, ZERO), B32, agree)


@handles("redux", ("b32", "u32", "s32"))
def _reduce(ir: Emitter, ptx: Statement, t: Type) -> None:
    function = ptx.need("and", "or", "xor") if t is B32 else ptx.need("add", "min", "max")
    name = f"redux.{function}.{t.name if function in ('min', 'max') else 'i32'}"
    ir.result(ptx, ir.emit(name, *_meet(ir, ptx, t)), t)


@handles("elect")
def _elect(ir: Emitter, ptx: Statement, t: Type) -> None:
    present = _ballot(ir, TRUE, *_meet(ir, ptx))
    leader = ir.emit("flo.i32", ir.emit("and.i32", present, ir.emit("neg.i32", present)))
    ir.result_pair(ptx, leader, U32, ir.emit("setp.eq.u32", leader, lane_in_warp(ir, ir.globals.wave_width)))


@handles("bar barrier", ("", "u32", "pred"))
def _barrier(ir: Emitter, ptx: Statement, t: Type) -> None:
    if not t.name and ptx.take("warp"):
        ptx.need("sync")
        ir.emit_all("warpsync", ir.read(ptx.expect(1)[0], B32))
        return
    ptx.take("cta")
    ptx.take("aligned")
    action = ptx.need("red") if t.name else ptx.need("sync", "arrive")
    terms = ptx.expect(3, 4)[1:-1] if action == "red" else ptx.expect(1, 2) if action == "sync" else ptx.expect(2)
    number, threads, *_ = [*(ir.read(term, U32) for term in terms), ZERO]
    if action != "red":
        ir.emit_all(f"bar.{action}", number, threads)
        return
    function = ptx.need("and", "or") if t is PRED else ptx.need("popc")
    vote = ir.read(ptx.operands[-1], PRED)
    count = ir.emit("bar.popc", number, threads, ir.emit("not.pred", vote) if function == "and" else vote)
    ir.result(ptx, ir.emit("setp.eq.u32" if function == "and" else "setp.ne.u32", count, 0) if t is PRED else count, t)
