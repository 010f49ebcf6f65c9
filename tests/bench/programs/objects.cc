// C++ new and delete, through the standard containers.
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "bench.h"

static void objects()
{
    uint64_t state = bench_seed(), sum = 0;
    for (int round = 0; round < 3000; round++) {
        std::map<uint32_t, std::shared_ptr<std::vector<std::string>>> table;
        for (int i = 0; i < 2000; i++) {
            auto &entry = table[next_random(&state) % 256];
            if (!entry)
                entry = std::make_shared<std::vector<std::string>>();
            entry->emplace_back(random_size(&state) % 128, 'x');
        }
        sum += table.begin()->second->size();
    }
    print_checksum(sum);
}

SCENES(SCENE(objects))
