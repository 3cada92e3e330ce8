import { inLanguage } from "../language.js";

export const words = inLanguage({
  en: {
    sections: "Sections",
    chat: "Chat",
    groups: "Groups",
    tasks: "Tasks",
    cost: "Cost",
    health: "Health",
    policy: "Policy",
    logOut: "Log out",
    stillLoggedIn: "Chela does not answer, so it has not ended this login. Try again when chela serve runs.",
    noAnswer: "Chela does not answer. Is chela serve running?",
    tryAgain: "Try again",
  },
  zh: {
    sections: "栏目",
    chat: "聊天",
    groups: "群组",
    tasks: "任务",
    cost: "费用",
    health: "状态",
    policy: "策略",
    logOut: "退出",
    stillLoggedIn: "Chela 没有响应，本次登录尚未结束。请在 chela serve 运行后重试。",
    noAnswer: "Chela 没有响应。chela serve 在运行吗？",
    tryAgain: "重试",
  },
});
