// phase.hpp - scope guards and memory resources for C++17. Each guard acts on every way out of its block but longjmp.
//
// The namespace is not `phase`, since that names the C handle.
#ifndef PHASE_HPP
#define PHASE_HPP

#include "phase.h"

#include <cstddef>
#include <memory_resource>
#include <new>

namespace phases
{

namespace detail
{

// Converts to the C handle, so every function of phase.h takes one.
class handle
{
  public:
    handle(const handle &) = delete;
    handle &operator=(const handle &) = delete;

    operator phase *() const noexcept
    {
        return phase_;
    }

  protected:
    explicit handle(phase *open) noexcept : phase_(open) {}
    ~handle() = default;

  private:
    phase *const phase_;
};

template <typename T> T *or_throw(T *result)
{
    if (!result)
        throw std::bad_alloc();
    return result;
}

} // namespace detail

// Begins a phase, and ends it. A program that uses only this needs no -lphase.
class scope : public detail::handle
{
  public:
    [[nodiscard]] explicit scope(const char *name) noexcept : handle(phase_begin(name)) {}
    ~scope()
    {
        phase_end(*this);
    }
};

// Begins a phase, and discards it. Declare it before the objects that allocate, so that they are destroyed first.
class discard_scope : public detail::handle
{
  public:
    [[nodiscard]] explicit discard_scope(const char *name) noexcept : handle(phase_begin_discarding_(name)) {}
    ~discard_scope()
    {
        phase_discard(*this);
    }
};

// Sends malloc and new to an arena, or to a phase that was left.
class enter_scope : public detail::handle
{
  public:
    [[nodiscard]] explicit enter_scope(phase *arena) noexcept : handle(phase_enter(arena)) {}
    ~enter_scope()
    {
        phase_leave(*this);
    }
};

// Sends malloc and new to an outer phase, or with nullptr outside every phase.
class switch_scope : private detail::handle
{
  public:
    [[nodiscard]] explicit switch_scope(phase *outer) noexcept : handle(phase_switch(outer)) {}
    ~switch_scope()
    {
        phase_switch(*this);
    }
};

// Draws from a phase or an arena that it does not own. Like std::pmr::monotonic_buffer_resource, it frees nothing.
class resource : public std::pmr::memory_resource, public detail::handle
{
  public:
    explicit resource(phase *from) : handle(detail::or_throw(from)) {}

    // Hides the base's, so that a caller who knows the type gets the inline bump with no virtual call.
    [[nodiscard]] void *allocate(std::size_t size, std::size_t alignment = alignof(std::max_align_t))
    {
        return detail::or_throw(__builtin_expect(alignment <= 16, 1) ? phase_alloc(*this, size)
                                                                     : phase_alloc_aligned(*this, size, alignment));
    }

  private:
    void *do_allocate(std::size_t size, std::size_t alignment) final
    {
        return allocate(size, alignment);
    }

    void do_deallocate(void *, std::size_t, std::size_t) final {}

    bool do_is_equal(const std::pmr::memory_resource &other) const noexcept final
    {
        return this == &other;
    }
};

// Owns an arena: one that grows, or one inside the caller's buffer.
class arena final : public resource
{
  public:
    explicit arena(const char *name) : resource(phase_arena(name)) {}
    arena(void *buffer, std::size_t size) : resource(phase_arena_in(buffer, size)) {}
    ~arena() override
    {
        phase_discard(*this);
    }
};

// Draws from this thread's scratch arena, and rewinds it.
class temp_scope final : public resource
{
  public:
    [[nodiscard]] temp_scope() : resource(phase_temp()), start_(phase_save(*this)) {}
    ~temp_scope() override
    {
        phase_rewind(start_);
    }

  private:
    const phase_point start_;
};

// Puts any allocator value behind the standard interface: a pool, a cache, a tracker, a failer.
class allocator_resource final : public std::pmr::memory_resource
{
  public:
    explicit allocator_resource(phase_allocator from) noexcept : from_(from) {}

  private:
    void *do_allocate(std::size_t size, std::size_t alignment) override
    {
        return detail::or_throw(phase_allocate(from_, size, alignment));
    }

    void do_deallocate(void *block, std::size_t size, std::size_t alignment) override
    {
        phase_release(from_, block, size, alignment);
    }

    bool do_is_equal(const std::pmr::memory_resource &other) const noexcept override
    {
        return this == &other;
    }

    const phase_allocator from_;
};

} // namespace phases

#endif
