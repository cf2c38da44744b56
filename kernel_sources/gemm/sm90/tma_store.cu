// The GEMM for Hopper, for outputs that TMA can store. The consumers apply the whole epilogue, and
// no thread computes an address in global memory:
//
//   producers - A's and B's tiles --> consumers <-- full operands --- a store thread for each team
//   (TMA)                             (wgmma)   --- outputs ------->  (TMA)
//
// A *team* is the consumers that share their rows, with a ring of slabs of its own. Warpgroups
// either cooperate on each tile, or play *ping-pong*: they take tiles in turn, so that one's
// epilogue overlaps the other's main loop.
//
// Parameters
//   flag      PING_PONG  whether two warpgroups take tiles in turn
//   constant  SLABS      in a team's ring
//   require   WORKGROUP_SIZE == 32 * CONSUMER_WARPS * PLAYERS + 128 && SPLITS == 1
//   require   if PING_PONG: PERSISTENT && CONSUMER_WARPS == 4
#include "gemm/sm90/main_loop.cu"
#include "gemm/sm90/slabs.cu"

// With moments.cu, a store thread has its whole warp with it.
#ifndef GATHERS_MOMENTS
#define GATHERS_MOMENTS 0
#endif
FN bool is_store_thread() { return !GATHERS_MOMENTS || elect_one(); }

CONST i32 PLAYERS = PING_PONG ? 2 : 1;
CONST i32 TEAMS = M_WARPGROUPS * PLAYERS;
CONST i32 A_PRODUCER_WARP = CONSUMER_WARPS * PLAYERS;
CONST i32 B_PRODUCER_WARP = A_PRODUCER_WARP + 1;
// An even share of the registers is 168 for each of 384 threads.
CONST bool MOVES_REGISTERS = WORKGROUP_SIZE == 384 && M_BLOCKS * WGMMA_N / 2 > 128;

// A slab is full when its operands have arrived, and empty when its outputs may be stored.
using SlabPipeline = Pipeline<SLABS, SLAB_BYTES>;
SHARED(u64, slab_barriers, TEAMS* SlabPipeline::BARRIERS);

struct Team {
  i32 first_round, first_m;
  SlabPipeline slabs;

  FN explicit Team(i32 number)
      : first_round(PING_PONG ? number : 0),
        first_m(PING_PONG ? 0 : number * 64 * M_BLOCKS),
        slabs{shared_address(aligned_shared()) + OPERAND_BYTES + number * SLABS * SLAB_BYTES,
              shared_address(slab_barriers + number * SlabPipeline::BARRIERS)} {}
};

SHARED(u64, turn_barriers, 2);
SHARED(u32, turn_places, 2);

// In ping-pong, the right to the main loop. It comes with the place in the operands' pipelines,
// since tiles differ in their number of loads.
struct Turn {
  i32 player;
  u32 parity;

  // The first player does not wait for its first turn.
  FN explicit Turn(i32 player) : player(player), parity(player ^ 1) {}

  FN void init() const {
    mbarrier_init(shared_address(turn_barriers + player), CONSUMER_WARPS);
    turn_places[player] = 0;
  }

  FN void take(MainLoop& main_loop) {
    mbarrier_wait(shared_address(turn_barriers + player), parity);
    parity ^= 1;
    const u32 places = shuffle(turn_places[player], 0);
    main_loop.a.move_to(places & 0xffff);
    main_loop.b.move_to(places >> 16);
  }

  FN void pass(const MainLoop& main_loop) const {
    if (thread_id() % 128 == 0) {
      turn_places[player ^ 1] = main_loop.a.place() | main_loop.b.place() << 16;
    }
    if (lane_id() == 0) mbarrier_arrive(shared_address(turn_barriers + (player ^ 1)));
  }
};

FN void run_consumer(MainLoop& main_loop, i32 warpgroup) {
  Team team(warpgroup % TEAMS);
  Turn turn(team.first_round);
  const i32 first_n = N_WARPGROUPS == 1 ? 0 : warpgroup / TEAMS * WGMMA_N;
  const auto compute = [&](const Tile& tile) {
    ChannelOperands of_row[M_BLOCKS][2];
    Accumulators accumulators[M_BLOCKS];
    UNROLL for (i32 block = 0; block < M_BLOCKS; ++block) {
      const i32 row = team.first_m + 64 * block + row_in_block();
      UNROLL for (i32 i = 0; i < 2; ++i)
        of_row[block][i] = load_channel_operands(row_channel(tile, row + 8 * i));
      UNROLL for (i32 i = 0; i < WGMMA_N / 2; ++i)
        accumulators[block][i] = initial_accumulator(of_row[block][i / 2 % 2]);
    }
    if (PING_PONG) {
      fence_accumulators(accumulators);
      turn.take(main_loop);
    }
    main_loop.consume(tile, team.first_m, first_n, accumulators);
    if (PING_PONG) turn.pass(main_loop);
    main_loop.drain(accumulators);
    UNROLL for (i32 block = 0; block < M_BLOCKS; ++block) {
      team.slabs.wait_full();
      finish_slab(team.slabs.address(), accumulators[block], of_row[block], first_n);
      subgroup_barrier();
      if (lane_id() == 0) mbarrier_arrive(team.slabs.empty());
      team.slabs.advance();
    }
  };
  for_each_tile<Tile>(compute, team.first_round, PLAYERS);
}

// Each turn of the loop stores one of the team's blocks, and loads the one that is SLABS later.
FN void run_store_thread(Team team) {
  const auto round_of = [&](u32 block) { return team.first_round + block / M_BLOCKS * PLAYERS; };
  const auto tile_of = [&](u32 block) { return Tile(tile_number(round_of(block))); };
  const auto row_of = [&](u32 block) { return team.first_m + block % M_BLOCKS * 64; };
  NO_UNROLL for (u32 later = 0; later < SLABS || has_round(round_of(later - SLABS)); ++later) {
    if (later >= SLABS) {
      const Tile tile = tile_of(later - SLABS);
      team.slabs.wait_empty();
      if (is_store_thread()) store_slab(team.slabs.address(), tile, row_of(later - SLABS));
#if GATHERS_MOMENTS
      subgroup_barrier();
      gather_moments(team.slabs.address(), tile, row_of(later - SLABS));
      subgroup_barrier();
#endif
      if (is_store_thread()) tma_store_wait_read();
    }
    if (has_round(round_of(later)) && is_store_thread()) {
      load_slab(team.slabs.address(), team.slabs.full(), tile_of(later), row_of(later));
    }
    team.slabs.advance();
  }
}

EARLY_KERNEL {
  MainLoop main_loop;
  const i32 warp = uniform_warp();
  const i32 served_team = warp - B_PRODUCER_WARP - 1;
  const bool is_store_warp = u32(served_team) < TEAMS;

  main_loop.init(warp);
  if (is_store_warp && elect_one()) {
    if (PING_PONG) Turn(served_team).init();
    Team(served_team).slabs.init(1, 4 * N_WARPGROUPS);
    prefetch_epilogue_maps();
  }
  PAIR > 1 ? cluster_sync() : workgroup_barrier();
  if (!A_IS_CONSTANT || warp != A_PRODUCER_WARP) await_earlier_launches();

  if (warp < A_PRODUCER_WARP) {
    if constexpr (MOVES_REGISTERS) setmaxnreg_inc<232>();
    run_consumer(main_loop, warp / 4);
  } else {
    if constexpr (MOVES_REGISTERS) setmaxnreg_dec<40>();
    if (warp == A_PRODUCER_WARP && elect_one()) main_loop.produce<true, false>();
    if (warp == B_PRODUCER_WARP && elect_one()) main_loop.produce<false, true>();
    if (is_store_warp && (GATHERS_MOMENTS || elect_one())) run_store_thread(Team(served_team));
  }
}
