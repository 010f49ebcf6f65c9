/* obstacle.h - looks at a program before it runs, for what would keep the library from checking it. */
#ifndef CLI_OBSTACLE_H
#define CLI_OBSTACLE_H

/* `program` is as execvp takes it; a script is judged by its interpreter. Returns the reason, or NULL. */
const char *obstacle_to_preloading(const char *program);

#endif
